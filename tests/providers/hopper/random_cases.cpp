#include "providers/hopper/random_cases.h"

#include "problem/arithmetic.h"
#include "providers/hopper/search_space.h"

namespace tilewright::hopper {
namespace {

class Dice {
 public:
  explicit Dice(int seed) : generator_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(generator_() % (most - least + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::mt19937 generator_;
};

void choose_epilogue(Dice& dice, Gemm& gemm) {
  switch (dice.between(0, 7)) {
    case 0: gemm.epilogue = "silu(gate) * up"; break;
    case 1:
      gemm.epilogue = "gelu(acc + bias)";
      gemm.operands = {{"bias", {.strides = {0, 1}}}};
      break;
    case 2: gemm.epilogue = "alpha * acc + beta * c"; break;
    case 3:
      gemm.epilogue = "acc * sa * sb";
      gemm.operands = {{"sa", {DType::f32, {1, 0}}}, {"sb", {DType::f32, {0, 1}}}};
      break;
    case 4:
      gemm.epilogue = "tanh(gate + t) - up * s";
      gemm.operands = {{"t", {DType::f16, {1, gemm.m}}}, {"s", {DType::e4m3, {0, 1}}}};
      break;
    default: break;
  }
}

Gemm random_gemm(Dice& dice, bool thin, bool deep) {
  Gemm gemm{.m = thin ? dice.between(1, 64) : dice.between(65, 700),
            .n = dice.between(1, deep ? 100 : 700),
            .k = deep ? dice.between(2000, 5000) : dice.between(1, thin ? 2000 : 400),
            .dtype = dice.pick<DType>({DType::bf16, DType::bf16, DType::f16, DType::e4m3, DType::e5m2})};
  if (is_fp8(gemm.dtype)) {
    gemm.b_dtype = dice.pick<DType>({DType::e4m3, DType::e5m2});
    gemm.allow.fp8_fast_accumulate = dice.one_in(4);
  } else {
    gemm.layout = dice.pick<Layout>({Layout::RC, Layout::RR, Layout::CR, Layout::CC});
  }
  if (dice.one_in(3)) gemm.out = dice.pick<DType>({DType::f32, DType::f16, DType::e4m3});
  if (dice.one_in(2)) gemm.n = round_up(gemm.n, 16);
  if (dice.one_in(4)) {
    gemm.batch = dice.between(2, 4);
    if (dice.one_in(2)) gemm.stride_b = 0;
  }
  if (dice.one_in(8)) gemm.align = 2;
  if (dice.one_in(4)) gemm.reserve_sms = dice.between(100, 128);  // So that each block takes many tiles.
  choose_epilogue(dice, gemm);
  const GemmSpec tight = *Spec(gemm).gemm();
  const auto padded = [&](std::int64_t leading) {
    return dice.one_in(4) ? leading + dice.between(0, 3) : round_up(leading, 16);
  };
  gemm.lda = padded(tight.lda);
  gemm.ldb = padded(tight.ldb);
  gemm.ldd = padded(tight.ldd);
  return gemm;
}

bool is_of_kind(const Config& config, const Blueprint& plan, int kind) {
  const bool skinny = config.schedule == Schedule::skinny;
  switch (kind) {
    case 0: return skinny && config.split == 1;
    case 1: return skinny && config.split > 1;
    case 2: return skinny && plan.x.lines % kBlockLines != 0;
    case 3: return skinny && config.slices > 1;
    case 4: return skinny && plan.patch_tiles() > 1;
    case 5: return skinny && plan.inbox_in_ring();
    case 6: return config.schedule == Schedule::cooperative && plan.patch_tiles() == 1;
    case 7: return config.schedule == Schedule::cooperative && config.cluster_m > 1;
    case 8: return config.schedule == Schedule::cooperative && config.cluster_n > 1;
    case 9: return plan.pingpong && plan.patch_tiles() == 1;
    case 10: return plan.pingpong && plan.patch_tiles() > 1;
    case 11: return skinny && config.split > 1 && plan.patch_tiles() > 1;
    case 12: return config.slices > 1 && plan.patch_tiles() > 1;
    case 13: return !skinny && plan.x.lines < kBlockLines;
    case 14: return plan.x.instructions < 4;
    case 15: return !skinny && plan.loads_by_threads();
    case 16: return skinny && config.phases_m > 1;
    case 17: return config.phases_n > 1;
    case 18: return !skinny && plan.k_leads;
    case 19: return plan.k_leads && plan.patch_tiles() > 1;
    case 20: return !skinny && !plan.wide_store && plan.phases() == 1;
    case 21: return plan.n_leads && plan.patch_tiles() == 1;
    case 22: return plan.n_leads && plan.patch_tiles() > 1;
    case 23: return !skinny && plan.wide_store && plan.ragged_rows && !plan.n_leads;
    default: return !skinny && config.resident > 1;
  }
}

}  // namespace

RandomCase random_case(int seed, const Target& target) {
  Dice dice(seed);
  const int kind = seed % kKinds;
  while (true) {
    const Spec spec(random_gemm(dice, kind <= 3 || kind == 13, kind == 3 || kind == 12));
    std::vector<Config> configs = search_space(spec, target);
    std::erase_if(
        configs, [&](const Config& config) { return !is_of_kind(config, blueprint_of(spec, config), kind); });
    if (configs.empty()) continue;
    Config config = dice.pick(configs);
    config.stages = dice.between(2, config.stages);
    config.group = dice.between(1, 4);
    config.prefetch = dice.between(0, 40);
    if (objection(spec, config, target).empty()) return {spec, config};
  }
}

}  // namespace tilewright::hopper
