#include "providers/hopper/search_space.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "problem/arithmetic.h"

namespace tilewright::hopper {
namespace {

constexpr double kPrefetchBytes = 3e6;  // What memory delivers in the pause between two kernels.

/// Sets how much of the inputs the whole grid fetches while the previous kernel ends.
Config with_prefetch(const Spec& spec, Config config, const Target& target) {
  const Grid grid(spec, config);
  const std::int64_t runs = grid.steps * config.depth;
  const std::int64_t waves = ceil_div(grid.blocks, std::int64_t{target.sm_count} * config.resident);
  const double wanted = kPrefetchBytes / spec.traffic_bytes() * static_cast<double>(runs * waves);
  config.prefetch = static_cast<int>(std::clamp<std::int64_t>(std::llround(wanted), 1, runs));
  return config;
}

class SpaceBuilder {
 public:
  SpaceBuilder(const Spec& spec, const Target& target, int phases_m, int phases_n)
      : spec_(spec), gemm_(*spec.gemm()), target_(target), phases_m_(phases_m), phases_n_(phases_n) {}

  std::vector<Config> build() && {
    add_skinny();
    if (phases_n_ == 1) add_persistent();
    return std::move(configs_);
  }

 private:
  /// Of a phase, at the largest m of the bucket, so that a tile that covers m at all covers it throughout.
  std::int64_t rows() const { return ceil_div(gemm_.m_at(spec_.bucket().last), phases_m_); }
  std::int64_t columns() const { return ceil_div(gemm_.n, phases_n_); }

  /// Those of `sizes` below `extent`, and the least multiple of `unit` that covers it if that is no larger.
  static std::set<int> tile_sizes(std::initializer_list<int> sizes, std::int64_t extent, int unit) {
    std::set<int> chosen;
    for (const int size : sizes)
      chosen.insert(static_cast<int>(std::min<std::int64_t>(size, round_up(extent, unit))));
    return chosen;
  }

  void add_skinny() {
    for (const int n : tile_sizes({16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 192, 256}, columns(),
                                  gemm_.b_row_major() ? kBlockLines : 8)) {
      for (const int m : tile_sizes({32, 48, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256}, rows(), 8)) {
        const int blocks = parts(n, kBlockLines);
        add_splits({.m = m,
                    .n = n,
                    .consumers = blocks == 4 ? 2 : blocks,
                    .phases_m = phases_m_,
                    .phases_n = phases_n_});
      }
    }
  }

  void add_splits(Config config) {
    const std::int64_t tiles = Tiling(gemm_, blueprint_of(spec_, config), spec_.size()).patches;
    for (const int split : {1, 2, 3, 4, 5, 6, 7, 8, 12, 16}) {
      if (split > 1 && tiles * split > std::int64_t{4} * target_.sm_count) return;
      config.split = split;
      for (config.resident = 1; config.resident <= 4; ++config.resident) add_patches(config);
    }
  }

  void add_persistent() {
    for (const int m : tile_sizes({64, 128, 192, 256}, rows(),
                                  rows() < kBlockLines && gemm_.a_row_major() ? 8 : kBlockLines)) {
      for (const int n : tile_sizes({32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256},
                                    columns(), 16)) {
        for (const Schedule schedule : {Schedule::cooperative, Schedule::pingpong}) {
          const int consumers = schedule == Schedule::pingpong || m == 256 ? 2 : parts(m, kBlockLines);
          for (const int resident : {1, 2, 4}) {
            add_patches({.schedule = schedule,
                         .m = m,
                         .n = n,
                         .consumers = consumers,
                         .resident = resident,
                         .phases_m = phases_m_});
          }
        }
      }
    }
  }

  void add_patches(Config config) {
    constexpr int kLargestCluster = 8;  // Larger ones leave too many SMs empty.
    for (const int along_m : {1, 2, 4}) {
      for (const int along_n : {1, 2, 4}) {
        if (along_m > ceil_div(rows(), config.m) || along_n > ceil_div(columns(), config.n)) continue;
        if (along_m * along_n > 1 && along_m * along_n * config.split > kLargestCluster) continue;
        config.cluster_m = along_m;
        config.cluster_n = along_n;
        if (config.schedule != Schedule::skinny)
          config.group = std::max<int>(1, 2048 / round_up(config.m, kBlockLines) / along_m);
        add_slices(config);
      }
    }
  }

  /// Unsliced, and with the slices that nearly fill the GPU once.
  void add_slices(Config config) {
    std::set<std::int64_t> counts = {1};
    if (config.schedule == Schedule::skinny && config.resident <= 2 &&
        std::has_single_bit<unsigned>(config.split)) {
      const Blueprint plan = blueprint_of(spec_, config);
      const std::int64_t filling = resident_blocks(target_.sm_count, plan.cluster(), config.resident) /
                                   (Tiling(gemm_, plan, spec_.size()).patches * plan.cluster());
      for (const std::int64_t count : {filling, filling * 3 / 4})
        counts.insert(std::clamp<std::int64_t>(count, 1, kMaxSlices));
    }
    for (const std::int64_t count : counts) {
      config.slices = static_cast<int>(count);
      for (config.depth = 1; config.depth <= 4; config.depth *= 2) add_pipelined(config);
    }
  }

  /// With as many stages as fit and can be used, if the config can run at all.
  void add_pipelined(Config config) {
    config.stages = 2;
    Blueprint plan = blueprint_of(spec_, config);
    const Tiling tiling(gemm_, plan, spec_.size());
    if (config.depth > 1 && gemm_.k < std::int64_t{plan.step_k()} * config.split * config.slices) return;
    const std::int64_t tiles_an_sm =
        ceil_div(tiling.patches * plan.cluster(), std::max(usable_sms(gemm_, target_), 1));
    if (plan.pingpong && tiles_an_sm <= config.resident)
      return;  // Its second consumer would have nothing to do.
    const std::int64_t steps =
        plan.persistent ? tiling.steps * tiles_an_sm : ceil_div(tiling.steps, config.split * config.slices);
    const std::int64_t budget = shared_budget(target_, config.resident);
    plan.stages = static_cast<int>(
        std::clamp<std::int64_t>(std::min(budget / plan.stage_bytes(), steps), 2, kMaxStages));
    while (plan.stages > 2 && plan.shared_bytes() > budget) --plan.stages;
    config.stages = plan.stages;
    // Where the stages leave room for more blocks anyway, asking for them makes the same skinny kernel.
    if (!plan.persistent && !plan.sliced && config.resident > 1 && !plan.loads_by_threads() &&
        plan.stages >= std::min<std::int64_t>(steps, kMaxStages))
      return;
    if (config.stages >= std::min<std::int64_t>(3, steps) && objection(spec_, config, target_).empty())
      configs_.push_back(with_prefetch(spec_, config, target_));
  }

  const Spec& spec_;
  const GemmSpec& gemm_;
  const Target& target_;
  int phases_m_, phases_n_;
  std::vector<Config> configs_;
};

}  // namespace

std::vector<Config> search_space(const Spec& spec, const Target& target) {
  std::vector<Config> configs;
  for (const auto& [m, n] :
       std::set<std::pair<int, int>>{{1, 1}, {phases_along_m(spec), 1}, {1, phases_along_n(spec)}})
    std::ranges::copy(SpaceBuilder(spec, target, m, n).build(), std::back_inserter(configs));
  return configs;
}

}  // namespace tilewright::hopper
