#include "providers/hopper/shortlist.h"

#include <algorithm>
#include <tuple>

#include "providers/hopper/cost_model.h"
#include "providers/hopper/search_space.h"

namespace tilewright::hopper {
namespace {

struct Ranked {
  double us;
  Config config;
};

/// Kernels that load with threads take longer to compile, and share the cores with those for padded copies.
std::size_t kernels_for(Effort effort, bool loads_by_threads) {
  const std::size_t count = effort == Effort::quick ? 6 : effort == Effort::max ? 120 : 13;
  return loads_by_threads ? count * 2 / 3 : count;
}

auto tile_of(const Config& config) { return std::tuple(config.m, config.n); }
auto arrangement_of(const Config& config) {
  return std::tuple(config.schedule, config.split, config.slices > 1, config.cluster_m, config.cluster_n,
                    config.phases_m, config.phases_n);
}

/// The model errs alike on like configs, so each choice counts against those that resemble it.
std::vector<Config> varied_best(std::vector<Ranked> ranked, std::size_t count) {
  constexpr double kRepeatPenalty = 1.015;
  std::vector<Config> chosen;
  while (chosen.size() < count && !ranked.empty()) {
    const auto best = std::ranges::min_element(ranked, {}, &Ranked::us);
    const Config& choice = chosen.emplace_back(best->config);
    ranked.erase(best);
    for (Ranked& other : ranked) {
      if (tile_of(other.config) == tile_of(choice)) other.us *= kRepeatPenalty;
      if (arrangement_of(other.config) == arrangement_of(choice)) other.us *= kRepeatPenalty;
    }
  }
  return chosen;
}

}  // namespace

std::vector<Config> shortlist(const Spec& spec, const Target& target, Effort effort) {
  std::vector<Ranked> ranked;
  for (const Config& config : search_space(spec, target))
    ranked.push_back({estimate_us(spec, config, target), config});
  const std::size_t count = kernels_for(effort, blueprint_of(spec, {}).loads_by_threads());
  std::vector<Config> chosen = varied_best(std::move(ranked), count);

  // A prefetch moves a call by under a microsecond, and tile order matters only once L2 overflows.
  constexpr double kShortUs = 60;
  const bool is_short = limit_us(spec, target) < kShortUs;
  if (effort == Effort::quick || (!is_short && effort != Effort::max)) return chosen;
  int Config::* const setting = is_short ? &Config::prefetch : &Config::group;
  for (std::size_t index = 0, end = (chosen.size() + 1) / 2; index < end; ++index) {
    Config variant = chosen[index];
    if (!is_short && variant.schedule == Schedule::skinny) continue;
    for (const int value : {variant.*setting * 2, variant.*setting / 2}) {
      variant.*setting = value;
      if (value > 0) chosen.push_back(variant);
    }
  }
  return chosen;
}

}  // namespace tilewright::hopper
