#include "providers/hopper/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "problem/arithmetic.h"

namespace tilewright::hopper {
namespace {

constexpr auto kScheduleNames = std::to_array<std::string_view>({"skinny", "cooperative", "pingpong"});

struct Field {
  std::string_view label;
  int Config::* member;
  int least, most;
};

constexpr int kManySteps = 1 << 26;
constexpr auto kFields = std::to_array<Field>({
    {"_m", &Config::m, 8, 256},
    {"_n", &Config::n, 8, 256},
    {"_consumers", &Config::consumers, 1, 3},
    {"_depth", &Config::depth, 1, 8},
    {"_stages", &Config::stages, 2, kMaxStages},
    {"_resident", &Config::resident, 1, 8},
    {"_split", &Config::split, 1, 16},
    {"_slices", &Config::slices, 1, kMaxSlices},
    {"_clusterm", &Config::cluster_m, 1, 8},
    {"_clustern", &Config::cluster_n, 1, 8},
    {"_phasesm", &Config::phases_m, 1, kMaxPhases},
    {"_phasesn", &Config::phases_n, 1, kMaxPhases},
    {"_group", &Config::group, 1, 1024},
    {"_prefetch", &Config::prefetch, 0, kManySteps},
});

/// Whether every row of an array starts on a multiple of `bytes`.
bool rows_aligned(const Tensor& tensor, bool row_major, int pointer_alignment, int bytes) {
  const auto aligned = [&](std::int64_t stride) { return stride * size_of(tensor.dtype) % bytes == 0; };
  return pointer_alignment >= bytes && aligned(tensor.strides[0]) &&
         aligned(tensor.strides[row_major ? 1 : 2]);
}

bool suits_tma(const Tensor& tensor, bool row_major, const Terms& terms) {
  constexpr std::int64_t kStrideLimit = std::int64_t{1} << 40;
  return rows_aligned(tensor, row_major, terms.align, 16) &&
         tensor.strides[0] * size_of(tensor.dtype) < kStrideLimit;
}

/// The fewest phases in which TMA can move an array, or 1 if there is no need or no way. Every matrix of a
/// batch must have the same ones.
int phases_of(const Tensor& tensor, bool row_major, const Terms& terms) {
  if (suits_tma(tensor, row_major, terms)) return 1;
  Tensor phase = tensor;
  std::int64_t& leading = phase.strides[row_major ? 1 : 2];
  const int phases = std::max<int>(2, 16 / std::gcd<std::int64_t>(16, leading * size_of(tensor.dtype)));
  leading *= phases;
  return phases <= kMaxPhases && suits_tma(phase, row_major, Terms()) ? phases : 1;
}

/// A lead along n moves B's boxes too, and only those of a column-major B can start at any column.
int phases_of_d(const Spec& spec) {
  return spec.gemm()->b_row_major() ? 1 : phases_of(spec.output(), true, spec.terms());
}

/// The registers that a consumer thread gets.
int register_limit(const Blueprint& plan) {
  if (plan.moves_registers()) return plan.consumer_registers();
  // Each quarter of an SM has 16,384 registers, and takes whole warps.
  return std::min(255, 16384 / 32 / parts(plan.threads() / 32 * plan.resident, 4) / 8 * 8);
}

std::string_view tile_objection(const Blueprint& plan, std::int64_t most_rows) {
  for (const OperandTile& tile : {plan.x, plan.y}) {
    if (tile.lines % 8 != 0 || tile.panel_rows() % (8 * tile.sharers) != 0)
      return "its tile is not in whole groups of 8 rows";
    if (tile.sharers > 1 && tile.by_threads) return "an unaligned operand cannot be multicast";
  }
  if (plan.instruction_n() > 256) return "its tile is wider than an instruction";
  const int whole = plan.blocks() * plan.consumers_a_tile() * kBlockLines;
  // A persistent kernel stores all that its consumers hold, so their spare lines must lie outside D.
  const bool spares_lines = plan.x.k_major && (!plan.persistent || plan.x.span() >= most_rows);
  if (whole - plan.x.lines >= (spares_lines ? kBlockLines : 1)) return "its consumers do not divide its tile";
  if (plan.y.halves == 2 && !plan.y.k_major && plan.y.lines % kPanelLines != 0)
    return "gate and up do not fill their panels";
  constexpr int kWorkingRegisters = 32;
  if (plan.accumulators() + kWorkingRegisters > register_limit(plan))
    return "its accumulators do not fit in registers";
  return {};
}

std::string_view schedule_objection(const Config& config, const Blueprint& plan) {
  if (plan.cluster() > 16) return "a cluster has 16 blocks at most";
  if (!plan.persistent) return {};
  if (config.split * config.slices > 1) return "persistent kernels do not split k";
  if (plan.pingpong && plan.consumers != 2) return "ping-pong takes two consumers";
  return plan.y.lines * plan.output_bytes % 16 != 0 ? "its tile's rows are not whole 16-byte granules" : "";
}

std::string_view phase_objection(const Spec& spec, const Config& config, const Blueprint& plan) {
  if (plan.phases() == 1) return {};
  const bool along_m = config.phases_m > 1;
  if (along_m && config.phases_n > 1) return "only one operand can be in phases";
  if (!along_m && plan.persistent) return "only skinny kernels take B in phases";
  if (!plan.k_leads && !plan.n_leads) return "it has no use for phases";
  if (plan.phases() != (along_m ? phases_along_m(spec) : phases_along_n(spec)))
    return "its phases are not the problem's";
  const std::int64_t lines = along_m ? spec.gemm()->m_at(spec.bucket().first) : spec.gemm()->n;
  return lines < plan.phases() ? "one of its phases would be empty" : "";
}

/// Along one operand's lines. `other` is shared by a patch's tiles along them.
std::int64_t patches_along(std::int64_t lines, const OperandTile& tile, const OperandTile& other) {
  return tile.phases * ceil_div(lines, std::int64_t{tile.span()} * other.sharers);
}

}  // namespace

int phases_along_m(const Spec& spec) {
  const GemmSpec& gemm = *spec.gemm();
  if (!gemm.a_row_major()) return 1;
  return suits_tma(gemm.a(), true, gemm.terms) ? phases_of_d(spec) : phases_of(gemm.a(), true, gemm.terms);
}

int phases_along_n(const Spec& spec) {
  const GemmSpec& gemm = *spec.gemm();
  // A column of `up` need not be in the phase of its `gate`.
  return gemm.gated() || gemm.b_row_major() ? 1 : phases_of(gemm.b(), false, gemm.terms);
}

std::string Config::name() const {
  std::string text = fmt::format("{}{}", kNamePrefix, kScheduleNames.at(static_cast<std::size_t>(schedule)));
  for (const Field& field : kFields) {
    if (this->*field.member != Config().*field.member)
      text += fmt::format("{}{}", field.label, this->*field.member);
  }
  return text;
}

std::optional<Config> Config::parse(std::string_view name) {
  const auto skip = [&](std::string_view word) {
    const bool found = name.starts_with(word);
    if (found) name.remove_prefix(word.size());
    return found;
  };
  if (!skip(kNamePrefix)) return std::nullopt;
  const auto* const schedule = std::ranges::find_if(kScheduleNames, skip);
  if (schedule == kScheduleNames.end()) return std::nullopt;
  Config config{.schedule = static_cast<Schedule>(schedule - kScheduleNames.begin())};
  for (const Field& field : kFields) {
    int& value = config.*field.member;
    if (skip(field.label))
      name.remove_prefix(std::from_chars(name.data(), name.data() + name.size(), value).ptr - name.data());
    if (value < field.least || value > field.most) return std::nullopt;
  }
  return name.empty() ? std::optional(config) : std::nullopt;
}

bool supports(const Spec& spec) {
  const GemmSpec* gemm = spec.gemm();
  if (gemm == nullptr || spec.empty() || gemm->k == 0 || spec.compute_type() == DType::f64) return false;
  // The kernels' coordinates are 32-bit, and run up to a few tiles past the end.
  constexpr std::int64_t kLargest = kMaxDimension - (1 << 16);
  if (std::max({gemm->m, gemm->b_columns(), gemm->k, spec.bucket().last}) > kLargest) return false;
  // wgmma transposes 16-bit operands only.
  if (is_fp8(gemm->a_type)) return is_fp8(gemm->b_type) && gemm->layout == Layout::RC;
  return size_of(gemm->a_type) == 2 && gemm->a_type == gemm->b_type;
}

Blueprint blueprint_of(const Spec& spec, const Config& config) {
  const GemmSpec& gemm = *spec.gemm();
  const bool a_aligned = suits_tma(gemm.a(), gemm.a_row_major(), gemm.terms);
  const bool k_leads = config.phases_n > 1 || (config.phases_m > 1 && !a_aligned);
  const std::int64_t k_bytes = gemm.k_at(spec.bucket().last) * size_of(gemm.a_type) + (k_leads ? 15 : 0);
  const auto instructions = static_cast<int>(ceil_div(std::min<std::int64_t>(k_bytes, kRowBytes), 32));
  // With a lead, k starts anywhere. But TMA must start a row on 16 bytes.
  const auto by_threads = [&](bool aligned, bool k_major, int phases) {
    return phases == 1 && (!aligned || (k_leads && k_major));
  };
  const OperandTile a{.lines = config.m,
                      .halves = 1,
                      .k_major = gemm.a_row_major(),
                      .by_threads = by_threads(a_aligned, gemm.a_row_major(), config.phases_m),
                      .phases = config.phases_m,
                      .sharers = config.cluster_n,
                      .instructions = instructions};
  // `up` starts n columns in.
  const bool up_aligned = !gemm.gated() || !gemm.b_row_major() || gemm.n % 8 == 0;
  const OperandTile b{
      .lines = config.n,
      .halves = gemm.gated() ? 2 : 1,
      .k_major = !gemm.b_row_major(),
      .by_threads = by_threads(up_aligned && suits_tma(gemm.b(), gemm.b_row_major(), gemm.terms),
                               !gemm.b_row_major(), config.phases_n),
      .phases = config.phases_n,
      .sharers = config.cluster_m,
      .instructions = instructions};
  const bool swapped = config.schedule == Schedule::skinny;
  const Tensor d = spec.output();
  const bool d_aligned = suits_tma(d, true, gemm.terms);
  const int d_phases = !swapped && config.phases_m > 1 ? phases_of_d(spec) : 1;
  const bool n_leads = d_phases > 1 && config.phases_m % d_phases == 0;
  const bool takes_four_elements = config.phases_n == 1 && size_of(gemm.out) == 2 && gemm.n % 4 == 0 &&
                                   rows_aligned(d, true, gemm.terms.align, 8);
  return {.persistent = config.schedule != Schedule::skinny,
          .pingpong = config.schedule == Schedule::pingpong,
          .x = swapped ? b : a,
          .y = swapped ? a : b,
          .input_bytes = size_of(gemm.a_type),
          .output_bytes = size_of(gemm.out),
          .consumers = config.consumers,
          .stages = config.stages,
          .depth = config.depth,
          .splits = config.split,
          .sliced = config.slices > 1,
          .promotes = is_fp8(gemm.a_type) && !gemm.terms.allow.fp8_fast_accumulate,
          .wide_store = swapped ? takes_four_elements : d_aligned || n_leads,
          .ragged_rows = !swapped && (!d_aligned || gemm.n * size_of(gemm.out) % 16 != 0),
          .k_leads = k_leads,
          .n_leads = n_leads,
          .resident = config.resident};
}

std::string_view objection(const Spec& spec, const Config& config, const Target& target) {
  const GemmSpec& gemm = *spec.gemm();
  const Blueprint plan = blueprint_of(spec, config);
  if (const std::string_view reason = phase_objection(spec, config, plan); !reason.empty()) return reason;
  if (const std::string_view reason = schedule_objection(config, plan); !reason.empty()) return reason;
  if (const std::string_view reason = tile_objection(plan, gemm.m_at(spec.bucket().last)); !reason.empty())
    return reason;
  if (plan.shared_bytes() > shared_budget(target, plan.resident))
    return "its stages do not fit in shared memory";
  const int shares = config.split * config.slices;
  if (shares > 1 && !gemm.terms.split_k) return "the problem forbids splitting k";
  if (shares > Tiling(gemm, plan, spec.bucket().first).steps) return "k is too short to split that far";
  const Tiling largest(gemm, plan, spec.bucket().last);
  if (largest.patches * plan.patch_tiles() * std::max(shares, plan.sliced ? plan.units() : 1) >
      kMaxDimension / 2)
    return "it has too many tiles";
  if (gemm.reserve_sms > 0) {
    // Blocks spread over all SMs, so only their number can keep some free.
    const std::int64_t blocks =
        plan.persistent ? plan.cluster() : largest.patches * shares * plan.patch_tiles();
    if (blocks > usable_sms(gemm, target) || plan.sliced) return "it would use the reserved SMs";
  }
  return {};
}

Tiling::Tiling(const GemmSpec& gemm, const Blueprint& plan, std::int64_t size)
    : x_patches(patches_along(plan.swapped() ? gemm.n : gemm.m_at(size), plan.x, plan.y)),
      y_patches(
          patches_along(plan.swapped() ? gemm.m_at(size) : gemm.n + plan.most_n_lead(), plan.y, plan.x)),
      patches(gemm.batch * x_patches * y_patches),
      steps(ceil_div(gemm.k_at(size) + plan.most_k_lead(), plan.step_k())) {}

Grid::Grid(const Spec& spec, const Config& config) {
  const Blueprint plan = blueprint_of(spec, config);
  const Tiling tiling(*spec.gemm(), plan, spec.size());
  blocks = tiling.patches * plan.cluster() * config.slices;
  steps = ceil_div(tiling.steps, std::int64_t{config.split} * config.slices);
}

std::int64_t shared_budget(const Target& target, int resident) {
  constexpr std::int64_t kSystemBytes = 1024;  // That CUDA takes for each block.
  return (target.max_shared_bytes + kSystemBytes) / resident - kSystemBytes;
}

/// A cluster lies within one GPC, and what is left of each stays empty.
int resident_blocks(int sms, int cluster, int resident) {
  if (cluster <= 2) return sms * resident;
  // GPCs differ between chips. These are an H100's whose counts fit the driver's for every cluster size.
  constexpr std::array kGpcSms = {18, 18, 16, 16, 16, 16, 16, 8};
  constexpr int kAllSms = 132;
  int slots = 0;
  for (const int gpc : kGpcSms) slots += gpc >= cluster ? gpc * resident / cluster * cluster : 0;
  return slots * sms / kAllSms;
}

}  // namespace tilewright::hopper
