#include "tuner/decision.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tilewright {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
/// A ratio of times that neither heat nor jitter explains.
constexpr double kFarBehind = 1.35;

/// The mean of the medians.
double score_of(const Record& record) {
  double sum = 0;
  for (const Samples& samples : record) sum += median_of(samples);
  return record.empty() ? kNever : sum / static_cast<double>(record.size());
}

/// A stall only adds time, so it would have to hit every sample of the incumbent to make this true.
bool leads_every_sample(const Record& incumbent, const Record& challenger) {
  return std::ranges::equal(incumbent, challenger, [](const Samples& behind, const Samples& ahead) {
    return std::ranges::min(behind) > kFarBehind * median_of(ahead);
  });
}

bool dethrones(const Record& incumbent, const Record& challenger) {
  if (std::isinf(score_of(incumbent))) return true;
  for (std::size_t way = 0; way < incumbent.size(); ++way) {
    if (median_of(challenger[way]) > median_of(incumbent[way])) return false;
  }
  // With three rounds, one stall can make the noise exceed any gain.
  return leads_every_sample(incumbent, challenger) ||
         score_of(incumbent) - score_of(challenger) > noise_us(incumbent, challenger);
}

int count_within(double count, int least, int most) {
  return static_cast<int>(std::clamp<double>(std::round(count), least, most));
}

}  // namespace

double median_of(Samples samples) {
  if (samples.empty()) return kNever;
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

int Stage::calls(double call_us) const {
  // Recording a call takes several microseconds of host time, which is more than a small kernel runs for.
  constexpr int kMaxCalls = 256;
  return count_within(recording_us / call_us, 1, kMaxCalls);
}

int Stage::rounds(double round_us) const {
  return count_within(budget_us / round_us, min_rounds, max_rounds);
}

Pace pace_for(Effort effort, double call_us) {
  const double scale = effort == Effort::max ? 6 : effort == Effort::quick ? 0.4 : 1;
  const int more = effort == Effort::max ? 2 : 1;
  // Long kernels get more, because their speed moves by 5 to 10% with heat.
  const double budget_us = scale * std::clamp(400 * call_us, 120e3, 400e3);
  return {
      .screening = {.recording_us = 300.0 * more,
                    .budget_us = 0.22 * budget_us,
                    .min_rounds = more,
                    .max_rounds = 5 * more},
      .finals = {.recording_us = 1000.0 * more,
                 .budget_us = 0.56 * budget_us,
                 .min_rounds = 3 * more,
                 .max_rounds = 21 * more},
      .finalists = effort == Effort::quick ? 2U : 4U * more,
      // A neighbour changes a call by a few microseconds, which long kernels do not notice.
      .both_ways = call_us < 200,
  };
}

Stage benchmark_stage() {
  return {.recording_us = 2000, .budget_us = 600e3, .min_rounds = 5, .max_rounds = 21};
}

bool within_reach(double rough_us, double best_us) {
  constexpr double kLaunchJitterUs = 20;
  return rough_us <= 2.5 * best_us + kLaunchJitterUs;
}

std::vector<std::size_t> survivors(std::span<const double> us, std::size_t finalists) {
  std::vector<std::size_t> order(us.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t position) { return us[position]; });
  order.resize(std::min(order.size(), std::max(finalists, order.size() / 3)));
  while (!order.empty() &&
         (std::isinf(us[order.back()]) || us[order.back()] > kFarBehind * us[order.front()])) {
    order.pop_back();
  }
  return order;
}

double noise_us(const Record& incumbent, const Record& challenger) {
  Samples gains(incumbent.front().size());
  for (std::size_t way = 0; way < incumbent.size(); ++way) {
    for (std::size_t round = 0; round < gains.size(); ++round) {
      gains[round] +=
          (incumbent[way][round] - challenger[way][round]) / static_cast<double>(incumbent.size());
    }
  }
  std::ranges::sort(gains);
  const std::size_t quarter = gains.size() / 4;
  const double quartile_range = gains[gains.size() - 1 - quarter] - gains[quarter];
  // For normal noise that range is 1.349 deviations, and a median's error is 1.253 times a mean's.
  const double standard_error = 1.253 * quartile_range / 1.349 / std::sqrt(static_cast<double>(gains.size()));
  return std::max(2 * standard_error, 0.005 * score_of(incumbent));
}

std::optional<std::size_t> best_challenger(const Record& incumbent, std::span<const Record> challengers) {
  std::optional<std::size_t> best;
  double best_score = kNever;
  for (std::size_t position = 0; position < challengers.size(); ++position) {
    const double score = score_of(challengers[position]);
    if (score < best_score && dethrones(incumbent, challengers[position])) {
      best = position;
      best_score = score;
    }
  }
  return best;
}

double slowest_call_seconds(const Spec& spec, const Target& target) {
  // Rates well below those of a naive kernel on a laptop.
  const double flops_per_second = target.is_gpu ? 5e10 : 2e8;
  const double bytes_per_second = target.is_gpu ? 2e9 : 5e7;
  return spec.flops() / flops_per_second + spec.traffic_bytes() / bytes_per_second;
}

}  // namespace tilewright
