#include "providers/hopper/cost_model.h"

#include <algorithm>
#include <cmath>

// The numbers here were fitted by least squares to an H100's times, as docs/hopper.md describes.

namespace tilewright::hopper {
namespace {

constexpr double kCyclesPerUs = 1700;

/// A smooth maximum: two resources that are both nearly full get in each other's way. The lower the
/// sharpness, the more they do.
double overlapped(double first, double second, double sharpness = 4.7) {
  return std::pow(std::pow(first, sharpness) + std::pow(second, sharpness), 1 / sharpness);
}

/// In additions, an element.
double operations_of(const Expression& expression) {
  double count = -1;  // `acc` alone is free.
  for (const Step& step : expression.steps) {
    const bool transcendental = step.op >= Op::gelu && step.op <= Op::rsqrt;
    count += transcendental ? 5 : 1;
  }
  return count;
}

/// Blocks that fit on an SM. A persistent grid has no more than it asked for.
int residency(const Blueprint& plan, const Target& target) {
  const int by_registers = 65536 / (plan.threads() * (plan.accumulators() + 40));
  int count = plan.resident;
  while (!plan.persistent && count < by_registers && plan.shared_bytes() <= shared_budget(target, count + 1))
    ++count;
  return count;
}

class Estimate {
 public:
  Estimate(const Spec& spec, const Config& config, const Target& target)
      : spec_(spec),
        gemm_(*spec.gemm()),
        config_(config),
        target_(target),
        plan_(blueprint_of(spec, config)) {
    const Grid grid(spec, config);
    const int resident = residency(plan_, target);
    slots_ = std::max(plan_.cluster() * resident,
                      resident_blocks(usable_sms(gemm_, target), plan_.cluster(), resident));
    blocks_ = static_cast<double>(grid.blocks);
    steps_ = static_cast<double>(grid.steps);
    tiles_an_sm_ = std::ceil(blocks_ * resident / slots_);
    together_ = std::min<double>(resident, tiles_an_sm_);
    rounds_ = std::ceil(tiles_an_sm_ / together_);
  }

  double us() const {
    return start_us() + overlapped(busy_cycles() / kCyclesPerUs, memory_us()) + l2_us() +
           epilogue_cycles() / kCyclesPerUs + slices_us();
  }

 private:
  bool multicasts() const { return plan_.patch_tiles() > 1; }
  double tile_elements() const { return config_.m * config_.n; }
  double instructions_a_run() const {
    return plan_.x.instructions * plan_.blocks() * plan_.x.halves;
  }  // A consumer.

  double start_us() const {
    // The next kernel starts sooner where this one leaves room for it.
    const double crowding = std::clamp(2 * blocks_ / slots_ - 1, 0.0, 1.0);
    return (plan_.persistent ? 1.09 : 1.05) + (multicasts() ? 0.11 : 0) + 0.11 * crowding +
           0.13 * (together_ - 1) + 4.6e-6 * plan_.stage_bytes();
  }

  /// Of the producer's threads, a run.
  double realigning_cycles() const {
    const auto bytes = [](const OperandTile& tile) { return tile.by_threads ? tile.bytes() : 0; };
    return (bytes(plan_.x) + bytes(plan_.y)) / 18.0;
  }

  /// Of the tensor cores, a run. Narrow instructions wait for shared memory, and promotion waits for each
  /// run, which only another warpgroup can hide.
  double multiplying_cycles() const {
    const double n = plan_.instruction_n();
    const bool alone = plan_.consumers_a_tile() * together_ == 1;
    const double promotion = !plan_.promotes ? 1 : alone ? 2.1 : 1.12;
    return instructions_a_run() * plan_.consumers_a_tile() * std::max(n / 2, 16.3 + n / 4) * promotion;
  }

  /// The least that one block takes for a stage, however idle its SM.
  double step_latency_cycles() const {
    const double issuing = 114 + (plan_.loads_by_threads() ? 600 : 0) +
                           plan_.depth * (22 * instructions_a_run() + realigning_cycles());
    const bool refills = plan_.stages < steps_ * (plan_.persistent ? rounds_ : 1);
    const double round_trip = multicasts() ? 1940 : 1670;
    return overlapped(issuing, refills ? round_trip / (plan_.stages - 1) : 0);
  }

  /// A tile, with the sum across the cluster.
  double epilogue_cycles() const {
    const double an_element = 0.042 + 0.0176 * operations_of(gemm_.expression) +
                              (plan_.wide_store ? 0 : 0.156) + (plan_.persistent ? 0 : 0.044);
    const bool short_chunk = plan_.persistent && plan_.y.lines / 8 % plan_.chunk_groups() != 0;
    const double summing =
        plan_.splits > 1 ? 0.34 * tile_elements() * plan_.products() + 20 * plan_.splits : 0;
    return 240 + tile_elements() * an_element / plan_.splits * (plan_.consumers_a_tile() == 1 ? 1.55 : 1) +
           (short_chunk ? 420 : 0) + summing;
  }

  /// Of the busiest SM, up to its last epilogue.
  double busy_cycles() const {
    constexpr double kBlockStartCycles = 2440, kSharpness = 2.8;
    const double throughput =
        tiles_an_sm_ * steps_ * plan_.depth * overlapped(multiplying_cycles(), realigning_cycles());
    const double summing = overlapped(throughput, rounds_ * steps_ * step_latency_cycles());
    if (plan_.pingpong)
      return overlapped(summing, (summing / rounds_ + epilogue_cycles()) * (rounds_ - 1) / 2, kSharpness);
    const double between = (rounds_ - 1) * (epilogue_cycles() + (plan_.persistent ? 0 : kBlockStartCycles));
    return together_ > 1 ? overlapped(summing, summing / together_ + between, kSharpness) : summing + between;
  }

  double memory_us() const {
    const double idle = 1 - blocks_ / (tiles_an_sm_ * target_.sm_count);
    // Deeper stages read longer pieces of the larger operand's rows.
    const bool short_rows = gemm_.n >= gemm_.m ? !gemm_.b_row_major() : gemm_.a_row_major();
    return spec_.traffic_bytes() / target_.bytes_per_us * 0.886 *
           (1 + 0.163 * idle + (short_rows ? 0.023 / plan_.depth : 0));
  }

  /// Traffic from L2 costs power and queueing, even when it is not the limit.
  double l2_us() const {
    const int run_bytes = plan_.x.bytes() / plan_.x.sharers + plan_.y.bytes() / plan_.y.sharers;
    return blocks_ * steps_ * plan_.depth * run_bytes / 59e6;
  }

  double slices_us() const {
    const double bytes = blocks_ / plan_.splits * tile_elements() * plan_.products() * sizeof(float);
    return plan_.sliced ? 0.7 + bytes / 3.3e6 + 0.004 * config_.slices : 0;
  }

  const Spec& spec_;
  const GemmSpec& gemm_;
  const Config& config_;
  const Target& target_;
  Blueprint plan_;
  double slots_;        // Blocks that the GPU holds at once.
  double blocks_;       // Or a persistent kernel's tiles.
  double steps_;        // A block.
  double tiles_an_sm_;  // On the busiest.
  double together_;     // Blocks on it at once.
  double rounds_;       // Tiles that each of those takes in turn.
};

}  // namespace

double estimate_us(const Spec& spec, const Config& config, const Target& target) {
  return Estimate(spec, config, target).us();
}

}  // namespace tilewright::hopper
