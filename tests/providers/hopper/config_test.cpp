#include <gmock/gmock.h>

#include <set>

#include "device/cuda/nvrtc.h"
#include "providers/hopper/hopper_provider.h"
#include "providers/hopper/random_cases.h"
#include "providers/hopper/search_space.h"
#include "support/environment.h"

namespace tilewright::hopper {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class HopperOffline : public ::testing::TestWithParam<int> {
 protected:
  Platform platform_{offline_target(parse_arch("90a"))};
  std::unique_ptr<Provider> provider_ = make_hopper_provider(platform_);
};

TEST_P(HopperOffline, CompilesWithNoLoadThatCouldPassTheWait) {
  const auto [spec, config] = random_case(GetParam(), platform_.target);
  const std::string ptx = cuda::compile(provider_->builds(spec, config.name()).at(0).source,
                                        platform_.target.arch, cuda::Output::ptx);
  EXPECT_THAT(ptx, HasSubstr("wgmma.mma_async"));
  EXPECT_THAT(ptx, HasSubstr("griddepcontrol.wait"));
  EXPECT_THAT(ptx, Not(HasSubstr(".nc")));
}

INSTANTIATE_TEST_SUITE_P(Kinds, HopperOffline, ::testing::Range(0, kKinds));

TEST_F(HopperOffline, NamesRebuildTheirConfigs) {
  for (int seed = 0; seed < kKinds; ++seed) {
    const Config config = random_case(seed, platform_.target).config;
    EXPECT_EQ(Config::parse(config.name()), config) << config.name();
  }
  for (const char* name :
       {"hopper_", "hopper_skinny", "hopper_skinny_m16_n64", "hopper_skinny_m16_n64_stages4_x",
        "hopper_skinny_m16_n999_stages4", "hopper_skinny_n64_m16_stages4"}) {
    EXPECT_EQ(Config::parse(name), std::nullopt) << name;
  }
}

TEST_F(HopperOffline, SaysWhyANameCannotRun) {
  const Spec spec(Gemm{.m = 16, .n = 256, .k = 128});
  const auto reason = [&](const char* name) {
    return test::error_of([&] { provider_->builds(spec, name); });
  };
  EXPECT_THAT(reason("hopper_skinny_m16_n64_stages2_split4"), HasSubstr("k is too short"));
  EXPECT_THAT(reason("hopper_cooperative_m128_n256_consumers2_stages9"), HasSubstr("shared memory"));
  EXPECT_THAT(reason("hopper_pingpong_m128_n256_consumers2_stages2"), HasSubstr("registers"));
}

TEST_F(HopperOffline, TakesPhasesOnlyWhereRowsRepeatTheirAlignment) {
  const auto phases = [](const Gemm& gemm) {
    return std::pair(phases_along_m(Spec(gemm)), phases_along_n(Spec(gemm)));
  };
  EXPECT_EQ(phases({.m = 64, .n = 64, .k = 64}), std::pair(1, 1));
  EXPECT_EQ(phases({.m = 64, .n = 64, .k = 61}), std::pair(8, 8));
  EXPECT_EQ(phases({.m = 64, .n = 64, .k = 60, .layout = Layout::RR}), std::pair(2, 1));
  EXPECT_EQ(phases({.m = 64, .n = 62, .k = 64}), std::pair(4, 1));  // For D.
  EXPECT_EQ(phases({.m = 64, .n = 62, .k = 64, .layout = Layout::RR}), std::pair(1, 1));
  EXPECT_EQ(phases({.m = 63, .n = 64, .k = 61, .batch = 2}), std::pair(1, 8));
  EXPECT_EQ(phases({.m = 64, .n = 64, .k = 61, .dtype = DType::e4m3}), std::pair(1, 1));
  const Spec few_rows(Gemm{.m = 8, .n = 64, .k = 61});  // Its bucket starts at 5.
  EXPECT_THAT(test::error_of([&] { provider_->builds(few_rows, "hopper_skinny_m8_n64_stages2_phasesm8"); }),
              HasSubstr("would be empty"));
}

TEST_F(HopperOffline, ListsAboutADozenBinariesForAnyShape) {
  for (int seed = 0; seed < 2 * kKinds; ++seed) {
    const Spec spec = random_case(seed, platform_.target).spec;
    std::set<std::string> keys;
    for (const std::string& name : provider_->candidates(spec, {}))
      keys.insert(provider_->builds(spec, name).at(0).key);
    EXPECT_GE(keys.size(), 1);
    EXPECT_LE(keys.size(), 15);
  }
}

TEST_F(HopperOffline, HonoursTheProblemsTerms) {
  const Spec whole_k(Gemm{.m = 8, .n = 256, .k = 8192, .split_k = false});
  for (const Config& config : search_space(whole_k, platform_.target))
    EXPECT_EQ(config.split * config.slices, 1);
  EXPECT_THAT(provider_->candidates(Spec(Gemm{.m = 8, .n = 8, .k = 8, .dtype = DType::f32}), {}), IsEmpty());
  EXPECT_EQ(make_hopper_provider({offline_target(parse_arch("100a"))}), nullptr);
}

TEST_F(HopperOffline, SharesBinariesBetweenSizes) {
  const auto key = [&](const Gemm& gemm) {
    return provider_->builds(Spec(gemm), "hopper_skinny_m16_n64_stages4").at(0).key;
  };
  EXPECT_EQ(key({.m = 9, .n = 4096, .k = 4096}), key({.m = 16, .n = 896, .k = 4864}));
}

}  // namespace
}  // namespace tilewright::hopper
