#include "providers/hopper/launcher.h"

#include <algorithm>
#include <bit>

#include "device/cuda/cuda_device.h"
#include "device/cuda/cuda_function.h"
#include "problem/arithmetic.h"
#include "problem/fail.h"

namespace tilewright::hopper {
namespace {

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap) && kOperandSlots == kMaxOperands);

/// A batch of matrices as TMA sees them: `rows` of `columns` adjacent elements.
struct Matrices {
  const void* address;
  int element_bytes;
  std::int64_t columns, rows, batch;
  std::int64_t row_bytes, batch_bytes;
};

/// Boxes are `box_rows` rows of `box_row_bytes`, which is also the span of their swizzle.
void encode_map(const Matrices& matrices, int box_row_bytes, int box_rows, TensorMap& map) {
  const bool batched = matrices.batch > 1 && matrices.batch_bytes != 0;
  // The stride of an axis of extent 1 is never used, but must be valid.
  const std::int64_t row_bytes = round_up(matrices.row_bytes, 16);
  const std::array extents = {static_cast<cuuint64_t>(matrices.columns),
                              static_cast<cuuint64_t>(matrices.rows),
                              static_cast<cuuint64_t>(batched ? matrices.batch : 1)};
  const std::array strides = {static_cast<cuuint64_t>(row_bytes),
                              static_cast<cuuint64_t>(batched ? matrices.batch_bytes : row_bytes)};
  const std::array<cuuint32_t, 3> box = {static_cast<cuuint32_t>(box_row_bytes / matrices.element_bytes),
                                         static_cast<cuuint32_t>(box_rows), 1};
  constexpr std::array<cuuint32_t, 3> kEveryElement = {1, 1, 1};
  constexpr std::array kTypes = {CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                 CU_TENSOR_MAP_DATA_TYPE_UINT32};
  constexpr std::array kSwizzles = {CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_SWIZZLE_32B,
                                    CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_SWIZZLE_128B};
  cuda::check(cuda::driver().cuTensorMapEncodeTiled(
                  reinterpret_cast<CUtensorMap*>(&map), kTypes[matrices.element_bytes / 2], extents.size(),
                  const_cast<void*>(matrices.address), extents.data(), strides.data(), box.data(),
                  kEveryElement.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                  kSwizzles[std::countr_zero(box_row_bytes / 16U)], CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
              "describing a matrix to TMA");
}

/// One map for each phase of the rows, which starts at the aligned address before the phase's first row.
void encode_maps(const Matrices& matrices, int box_row_bytes, int box_rows, std::span<TensorMap> maps) {
  const std::int64_t phases = std::ssize(maps);
  for (std::int64_t phase = 0; phase < phases; ++phase) {
    const void* first = offset_by(matrices.address, phase * matrices.row_bytes);
    const auto lead_bytes = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % 16);
    encode_map(
        {offset_by(first, -lead_bytes), matrices.element_bytes,
         lead_bytes / matrices.element_bytes + matrices.columns, ceil_div(matrices.rows - phase, phases),
         matrices.batch, matrices.row_bytes * phases, matrices.batch_bytes},
        box_row_bytes, box_rows, maps[phase]);
  }
}

/// Granlund and Montgomery's constants, with the multiplier's leading 1 left out.
Divisor divisor(std::int64_t number) {
  const auto value = static_cast<std::uint32_t>(number);
  const auto shift = static_cast<std::uint32_t>(std::bit_width(value - 1));
  return {value, static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1),
          shift};
}

class Launcher final : public Kernel {
 public:
  Launcher(const Device& device, const Spec& spec, const Config& config, const Binary& binary)
      : gemm_(*spec.gemm()),
        config_(config),
        plan_(blueprint_of(spec, config)),
        context_(cuda::context_of(device)),
        function_(context_, device.target(), binary, "gemm"),
        // A kernel that started early would take the reserved SMs.
        shape_{.threads = static_cast<std::uint32_t>(plan_.threads()),
               .shared_bytes = static_cast<std::uint32_t>(plan_.shared_bytes()),
               .cluster = static_cast<std::uint32_t>(plan_.cluster()),
               .overlaps_previous = gemm_.reserve_sms == 0} {
    shape_.blocks[0] = shape_.cluster;
    const int blocks = usable_sms(gemm_, device.target()) * (gemm_.reserve_sms == 0 ? plan_.resident : 1);
    resident_clusters_ = std::min(function_.resident_clusters(shape_), blocks / plan_.cluster());
    if (resident_clusters_ == 0)
      fail(ErrorCode::unsupported, "this GPU cannot hold a cluster of {}", config.name());
    if (plan_.sliced) {
      sum_slices_.emplace(context_, device.target(), binary, "sum_slices");
      workspace_bytes_ = Tiling(gemm_, plan_, spec.bucket().last).patches * patch_units() * config.slices *
                         plan_.products() * kUnitBytes;
    }
  }

  std::int64_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Call& call, Stream stream) const override {
    const cuda::ContextScope scope(context_);
    const Tiling tiling(gemm_, plan_, call.size);
    Parameters parameters = parameters_of(call, tiling);
    const std::array arguments = {KernelArgument::value(parameters)};
    LaunchShape shape = shape_;
    shape.blocks[0] *= plan_.persistent ? std::min<std::int64_t>(tiling.patches, resident_clusters_)
                                        : tiling.patches * config_.slices;
    function_.launch(shape, arguments, stream);
    if (sum_slices_) {
      const auto blocks = static_cast<std::uint32_t>(ceil_div(tiling.patches * patch_units(), kSumWarps));
      sum_slices_->launch({.blocks = {blocks, 1, 1}, .threads = 32 * kSumWarps, .overlaps_previous = true},
                          arguments, stream);
    }
  }

 private:
  int patch_units() const { return plan_.patch_tiles() * plan_.units(); }

  Parameters parameters_of(const Call& call, const Tiling& tiling) const {
    const std::int64_t m = gemm_.m_at(call.size);
    const std::int64_t group = std::min<std::int64_t>(config_.group, tiling.x_patches);
    Parameters p{.d = static_cast<unsigned char*>(call.d),
                 .ldd = static_cast<unsigned>(gemm_.ldd),
                 .stride_d = gemm_.stride_d,
                 .partials = call.workspace,
                 .k = static_cast<int>(gemm_.k_at(call.size)),
                 .steps = static_cast<int>(tiling.steps),
                 .patches = static_cast<int>(tiling.patches),
                 .slices = config_.slices,
                 .shares = divisor(std::int64_t{config_.split} * config_.slices),
                 .group = divisor(group),
                 .last_group = divisor((tiling.x_patches - 1) % group + 1),
                 .patches_a_group = divisor(group * tiling.y_patches),
                 .patches_a_batch = divisor(tiling.x_patches * tiling.y_patches),
                 .prefetch_runs = config_.prefetch};
    const auto source = [&](const void* address, std::int64_t leading, std::int64_t stride,
                            std::int64_t lines) {
      return OperandSource{static_cast<const unsigned char*>(address), leading * plan_.input_bytes,
                           stride * plan_.input_bytes, static_cast<int>(lines)};
    };
    p.x = source(call.a, gemm_.lda, gemm_.stride_a, m);
    p.y = source(call.b, gemm_.ldb, gemm_.stride_b, gemm_.n);
    if (plan_.swapped()) std::swap(p.x, p.y);
    // Evicting an operand first fills L2 with D, which pays only while D is much the smaller.
    const auto streams = [&](std::int64_t other_patches, const OperandSource& other) {
      return other_patches == 1 && p.k / 4 >= other.lines;
    };
    describe_operand(plan_.x, tiling.x_patches, streams(tiling.y_patches, p.y), p.k, p.x, p.maps);
    describe_operand(plan_.y, tiling.y_patches, streams(tiling.x_patches, p.x), p.k, p.y,
                     p.maps + plan_.x.phases);
    if (plan_.d_maps() > 0) {
      const int bytes = plan_.output_bytes;
      encode_maps({call.d, bytes, gemm_.n, m, gemm_.batch, gemm_.ldd * bytes, gemm_.stride_d * bytes},
                  plan_.chunk_row_bytes(), 16,
                  std::span(p.maps).subspan(plan_.x.phases + plan_.y.phases, plan_.d_maps()));
    }
    for (std::size_t index = 0; const OperandSpec& operand : gemm_.operands) {
      if (operand.scalar) {
        p.operands[index].scalar = static_cast<float>(call.operands[index].scalar);
      } else {
        // The kernel loads one element of an array that counts as unread, and drops it. D is there to load
        // from.
        const bool unread = operand.guard && static_cast<float>(call.operands[*operand.guard].scalar) == 0;
        p.operands[index].array =
            unread ? stand_in(call) : static_cast<const unsigned char*>(call.operands[index].pointer);
      }
      ++index;
    }
    return p;
  }

  static const unsigned char* stand_in(const Call& call) {
    const auto* d = static_cast<const unsigned char*>(call.d);
    return d - reinterpret_cast<std::uintptr_t>(d) % kFullAlignment;
  }

  void describe_operand(const OperandTile& tile, std::int64_t patches, bool streams, std::int64_t k,
                        OperandSource& source, TensorMap* maps) const {
    source.patches = divisor(patches);
    source.streamed = streams && (gemm_.batch == 1 || source.batch_bytes != 0) ? 1 : 0;
    if (tile.by_threads) return;
    const std::int64_t lines = std::int64_t{source.lines} * tile.halves;
    encode_maps({source.address, plan_.input_bytes, tile.k_major ? k : lines, tile.k_major ? lines : k,
                 gemm_.batch, source.row_bytes, source.batch_bytes},
                kRowBytes, tile.box_rows(), {maps, maps + tile.phases});
  }

  GemmSpec gemm_;
  Config config_;
  Blueprint plan_;
  CUcontext context_;
  cuda::CudaFunction function_;
  std::optional<cuda::CudaFunction> sum_slices_;
  LaunchShape shape_;  // Of one cluster.
  int resident_clusters_ = 0;
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> load_kernel(const Device& device, const Spec& spec, const Config& config,
                                    const Binary& binary) {
  return std::make_unique<Launcher>(device, spec, config, binary);
}

}  // namespace tilewright::hopper
