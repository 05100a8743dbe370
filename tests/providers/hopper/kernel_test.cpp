#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "problem/json.h"
#include "problem/number_format.h"
#include "providers/hopper/hopper_provider.h"
#include "providers/hopper/random_cases.h"
#include "support/environment.h"
#include "support/host_problem.h"
#include "tuner/workbench.h"

namespace tilewright::hopper {
namespace {

class HopperKernel : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override { SKIP_UNLESS_HOPPER(); }

  Platform platform_{test::device()->target(), test::device()};
  std::unique_ptr<Provider> provider_ = make_hopper_provider(platform_);
};

using HopperSweep = HopperKernel;

TEST_P(HopperSweep, MatchesF64AndPassesTheChecker) {
  const auto [spec, config] = random_case(GetParam(), platform_.target);
  SCOPED_TRACE(to_line({spec.problem()}) + "\t" + config.name());
  const auto kernel = provider_->load(spec, config.name(), test::compile_once);
  EXPECT_EQ(test::HostProblem(spec, GetParam()).run(*kernel), "");
  EXPECT_EQ(test::HostProblem(spec.resized(spec.bucket().first), GetParam()).run(*kernel), "");
  EXPECT_EQ(
      Workbench(platform_, spec, kernel->workspace_bytes(), test::compile_once).check(*kernel).value_or(""),
      "");
}

INSTANTIATE_TEST_SUITE_P(Seeds, HopperSweep, ::testing::Range(0, 20 * kKinds));

/// Each call reads, as its A, its B and an epilogue operand, what the call just before it wrote.
TEST_F(HopperKernel, SeesWhatThePreviousKernelHasJustWritten) {
  constexpr std::int64_t kSide = 512;
  constexpr int kCalls = 60;
  // With every input element equal to v, each output element is v + 1.
  const Spec spec(Gemm{.m = kSide,
                       .n = kSide,
                       .k = kSide,
                       .out = DType::bf16,
                       .epilogue = "where(acc == 512 * x * x, x + 1, 0)"});
  std::vector<std::byte> ones(2 * kSide * kSide);
  for (std::size_t at = 0; at < ones.size(); at += 2) encode(DType::bf16, 1, &ones[at]);
  Device& device = *test::device();
  const std::array buffers = {device.allocate(ones.size()), device.allocate(ones.size())};
  const Buffer workspace = device.allocate(4 << 20);

  for (const char* name : {"hopper_skinny_m64_n64_stages4_resident2_split2_prefetch8",
                           "hopper_skinny_m128_n128_consumers2_stages2_split4_slices2_prefetch8",
                           "hopper_cooperative_m64_n64_stages4_resident2_prefetch8",
                           "hopper_pingpong_m64_n64_consumers2_stages4_clusterm2_prefetch8"}) {
    const auto kernel = provider_->load(spec, name, test::compile_once);
    device.copy_to_device(buffers[0].get(), ones.data(), ones.size());
    const auto chain = device.record([&](Stream stream) {
      for (int index = 0; index < kCalls; ++index) {
        const void* input = buffers[index % 2].get();
        Call call{.a = input,
                  .b = input,
                  .d = buffers[1 - index % 2].get(),
                  .workspace = workspace.get(),
                  .size = kSide};
        call.operands[0].pointer = input;
        kernel->launch(call, stream);
      }
    });
    chain->replay(nullptr);
    std::vector<std::byte> result(ones.size());
    device.copy_to_host(result.data(), buffers[kCalls % 2].get(), result.size());
    int right = 0;
    for (std::size_t at = 0; at < result.size(); at += 2)
      right += decode(DType::bf16, &result[at]) == 1 + kCalls ? 1 : 0;
    EXPECT_EQ(right, kSide * kSide) << name;
  }
}

TEST_F(HopperKernel, ReachesRowsPastFourGibibytes) {
  const Spec spec(Gemm{.m = 4, .n = 16, .k = 16, .dtype = DType::f16, .layout = Layout::RR, .lda = 1 << 30});
  Workbench bench(platform_, spec, 0, test::compile_once);
  for (const char* name : {"hopper_skinny_m8_n64_stages2", "hopper_cooperative_m64_n16_stages2"}) {
    EXPECT_EQ(bench.check(*provider_->load(spec, name, test::compile_once)).value_or(""), "") << name;
  }
}

}  // namespace
}  // namespace tilewright::hopper
