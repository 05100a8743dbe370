#include "providers/composite/composite_provider.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "providers/composite/direct_gemm.h"
#include "providers/composite/planner.h"
#include "providers/composite/proposals.h"
#include "support/environment.h"
#include "support/host_problem.h"

namespace tilewright::composite {
namespace {

using test::HostProblem;
using testing::HasSubstr;
using testing::StartsWith;

const ProviderSet& providers() {
  static const ProviderSet set({test::device()->target(), test::device()});
  return set;
}

const Provider& composite_provider() { return providers().owner(kDirectName); }

std::unique_ptr<Kernel> load(const Spec& spec, std::string_view name) {
  return providers().load(spec, name, test::compile_once);
}

/// Runs the candidate at the problem's own size and at both ends of its bucket.
void expect_right(const Spec& spec, std::string_view name) {
  const auto kernel = load(spec, name);
  for (const std::int64_t size : std::set{spec.bucket().first, spec.size(), spec.bucket().last}) {
    EXPECT_EQ(HostProblem(spec.resized(size)).run(*kernel), "")
        << name << " at " << size << " on " << spec.key();
  }
}

/// The name of the first of `recipes` that the device can run.
std::string first_name(const Spec& spec, const std::vector<Recipe>& recipes) {
  const std::optional<Choice> choice = Planner(providers(), spec).first_of(recipes);
  return choice ? name_of(*choice) : "";
}

std::string unfused_name(const Spec& spec) { return first_name(spec, unfused_recipes(*spec.gemm(), {})); }

#define SKIP_UNLESS_LIBRARY() \
  if (std::ranges::none_of(providers().all(), &Provider::is_library)) GTEST_SKIP() << "needs a GEMM library"

TEST(CompositeName, NestsItsStepsAndReadsBack) {
  const Choice choice = {{.copy_b = true, .inputs = DType::f32, .product = DType::bf16}, {"x:1+2", "y", "z"}};
  EXPECT_EQ(name_of(choice), "composite:copy_b+as_f32+via_bf16{x:1+2}{y}{z}");
  EXPECT_EQ(parse_choice(name_of(choice)).recipe, choice.recipe);
  EXPECT_EQ(parse_choice(name_of(choice)).kernels, choice.kernels);
  for (const char* name :
       {"composite:", "composite:copy_c{x}", "composite:copy_a{x", "composite:copy_a{x}y"}) {
    EXPECT_THAT(test::error_of([&] { parse_choice(name); }), HasSubstr("not the name")) << name;
  }
}

TEST(CompositeLayout, PadsOnlyTheMatrixThatNeedsIt) {
  const Spec spec(Gemm{.m = 100, .n = 768, .k = 1001, .layout = Layout::RR});
  const Recipe recipe = aligning_inputs(*spec.gemm(), {});
  EXPECT_EQ(recipe, Recipe{.copy_a = true});
  const Chain chain = lay_out(spec, recipe).value();
  ASSERT_EQ(chain.links.size(), 2);
  EXPECT_EQ(chain.links[1].spec.gemm()->lda, 1024);
  EXPECT_EQ(chain.links[1].spec.gemm()->k, 1001);
  EXPECT_EQ(chain.staging_bytes, spec.bucket().last * 1024 * 2);
}

TEST(CompositeLayout, CopiesABroadcastMatrixOnce) {
  const Spec spec(Gemm{.m = 8, .n = 4, .k = 64, .batch = 100, .stride_b = 0});
  const Chain chain = lay_out(spec, {.copy_b = true}).value();
  EXPECT_EQ(chain.staging_bytes, 4 * 64 * 2);
  EXPECT_EQ(chain.links[1].spec.gemm()->stride_b, 0);
}

TEST(CompositeLayout, RefusesRecipesThatWouldBeWrong) {
  const Spec spec(Gemm{.m = 8, .n = 8, .k = 9, .epilogue = "acc + c"});
  EXPECT_FALSE(lay_out(spec, {.copy_a = true, .copy_b = true, .inputs = DType::f16}));  // Narrows.
  EXPECT_FALSE(lay_out(spec, {.copy_a = true, .inputs = DType::f32}));                  // B is not cast.
  EXPECT_FALSE(lay_out(spec, {.copy_a = true, .extend = true}));                        // B is too short.
  EXPECT_FALSE(lay_out(spec, {.transpose_b = true}));                                   // B is not copied.
  EXPECT_FALSE(lay_out(spec, {.product = DType::bf16, .in_place = true}));              // D may be c.
}

TEST(CompositeLayout, RoundsTheProductOnlyWhereThatIsSafe) {
  const auto product = [](DType dtype, DType out) {
    const Spec spec(Gemm{.m = 8, .n = 8, .k = 8, .dtype = dtype, .out = out, .epilogue = "acc * alpha"});
    return unfused_recipes(*spec.gemm(), {}).front().product;
  };
  EXPECT_EQ(product(DType::e4m3, DType::bf16), DType::bf16);
  EXPECT_EQ(product(DType::f16, DType::f16), DType::f16);
  EXPECT_EQ(product(DType::e4m3, DType::f16), DType::f32);
  EXPECT_EQ(product(DType::bf16, DType::e4m3), DType::f32);
  EXPECT_EQ(product(DType::f64, DType::bf16), DType::f64);
}

TEST(Composite, OffersNothingForAnAlignedPlainGemmOfTheLibrary) {
  SKIP_UNLESS_LIBRARY();
  EXPECT_THAT(composite_provider().candidates(Spec(Gemm{.m = 64, .n = 64, .k = 64, .dtype = DType::f32}), {}),
              testing::IsEmpty());
}

TEST(Composite, AnnouncesItsBuildsAndVersions) {
  SKIP_UNLESS_LIBRARY();
  const Spec spec(Gemm{.m = 5, .n = 8, .k = 8, .b_dtype = DType::f32, .epilogue = "silu(gate) * up"});
  const std::string name = providers().default_candidate(spec);
  std::set<std::string> announced;
  std::set<std::string> requested;
  for (const Build& build : composite_provider().builds(spec, name)) announced.insert(build.key);
  providers().load(spec, name, [&](const Build& build) {
    requested.insert(build.key);
    return test::compile_once(build);
  });
  EXPECT_EQ(requested, announced);
  for (const std::string& step : parse_choice(name).kernels) {
    EXPECT_THAT(composite_provider().version(name), HasSubstr(providers().owner(step).version(step)));
  }
  expect_right(spec, name);
}

TEST(Composite, StaysWithinMaxWorkspace) {
  Gemm gemm{.m = 12, .n = 10, .k = 20, .b_dtype = DType::f16, .epilogue = "tanh(acc)"};
  const std::string unbounded = providers().default_candidate(Spec(gemm));
  gemm.max_workspace = 0;
  const Spec spec(gemm);
  EXPECT_EQ(providers().default_candidate(spec), kDirectName);
  expect_right(spec, kDirectName);
  if (unbounded != kDirectName) {
    EXPECT_THAT(test::error_of([&] { load(spec, unbounded); }), HasSubstr("max_workspace"));
  }
}

TEST(Composite, AppliesTheEpilogueToZeroWhenKIsZero) {
  const Spec spec(Gemm{.m = 8,
                       .n = 8,
                       .k = 0,
                       .dtype = DType::f32,
                       .epilogue = "acc + beta * c + bias",
                       .operands = {{"bias", {.strides = {0, 1}}}}});
  expect_right(spec, providers().default_candidate(spec));
}

TEST(Composite, DoesNothingForAnEmptyOutput) {
  const Spec spec(Gemm{.m = 0, .n = 40, .k = 30, .dtype = DType::f32});
  expect_right(spec, providers().default_candidate(spec));
}

TEST(Composite, TakesSixteenOperands) {
  std::string epilogue = "acc";
  for (std::size_t i = 0; i < kMaxOperands; ++i) epilogue += " + x" + std::to_string(i);
  const Spec spec(Gemm{.m = 3, .n = 5, .k = 4, .dtype = DType::f32, .epilogue = epilogue});
  expect_right(spec, providers().default_candidate(spec));
}

TEST(Composite, ReachesRowsBeyondThirtyTwoBits) {
  const Spec spec(Gemm{.m = 3, .n = 16, .k = 16, .dtype = DType::f16, .layout = Layout::RR, .lda = 1 << 30});
  Buffer a;
  const std::string shortage =
      test::error_of([&] { a = test::device()->allocate(spec.gemm()->a().span_bytes()); });
  if (!shortage.empty()) GTEST_SKIP() << shortage;
  // The same values as a tight problem, with A's rows moved apart.
  GemmSpec tight = *spec.gemm();
  tight.lda = tight.k;
  for (const std::string& name : {providers().default_candidate(spec), std::string(kDirectName)}) {
    const HostProblem problem{Spec(tight)};
    for (std::int64_t row = 0; row < 3; ++row) {
      std::array<std::byte, 32> bytes{};
      test::device()->copy_to_host(bytes.data(), offset_by(problem.call().a, row * 32), bytes.size());
      test::device()->copy_to_device(offset_by(a.get(), row << 31), bytes.data(), bytes.size());
    }
    const auto kernel = load(spec, name);
    const Buffer workspace = test::device()->allocate(kernel->workspace_bytes());
    Call call = problem.call();
    call.a = a.get();
    call.workspace = workspace.get();
    kernel->launch(call, nullptr);
    EXPECT_EQ(problem.mismatch(), "") << name;
  }
}

TEST(Composite, TheDirectKernelComputesInF64) {
  if (!test::device()->target().has_f64) GTEST_SKIP() << "needs f64";
  expect_right(Spec(Gemm{.m = 5, .n = 7, .k = 9, .dtype = DType::f64, .epilogue = "alpha * acc + beta * c"}),
               kDirectName);
}

TEST(Composite, TheDirectKernelCompilesForCuda) {
  const Spec spec(
      Gemm{.m = 5, .n = 7, .k = 9, .dtype = DType::e5m2, .epilogue = "silu(gate) * up + beta * c"});
  try {
    EXPECT_THAT(direct_build({offline_target(parse_arch("90a"))}, spec).run(), StartsWith("\177ELF"));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::missing_dependency) throw;
    GTEST_SKIP() << error.what();
  }
}

/// 64x64x64 with A, B and D all ones.
class CompositeOnOnes : public testing::Test {
 protected:
  static constexpr std::size_t kElements = 64 * 64;

  std::vector<float> run(std::string_view name, double beta, bool c_is_d) const {
    std::vector<float> values(kElements, 1);
    const auto kernel = load(spec, name);
    const Buffer input = test::device()->allocate(4 * kElements);
    const Buffer d = test::device()->allocate(4 * kElements);
    const Buffer workspace = test::device()->allocate(kernel->workspace_bytes());
    for (void* array : {input.get(), d.get()})
      test::device()->copy_to_device(array, values.data(), 4 * kElements);
    Call call = {.a = input.get(), .b = input.get(), .d = d.get(), .workspace = workspace.get(), .size = 64};
    call.operands[0].scalar = beta;
    call.operands[1].pointer = c_is_d ? d.get() : nullptr;
    kernel->launch(call, nullptr);
    test::device()->copy_to_host(values.data(), d.get(), 4 * kElements);
    return values;
  }

  const Spec spec{Gemm{.m = 64, .n = 64, .k = 64, .dtype = DType::f32, .epilogue = "acc + beta * c"}};
};

TEST_F(CompositeOnOnes, DMayBeC) {
  EXPECT_THAT(run(kDirectName, 1, true), testing::Each(65));
  SKIP_UNLESS_LIBRARY();
  EXPECT_THAT(run(unfused_name(spec), 1, true), testing::Each(65));
}

TEST_F(CompositeOnOnes, CIsNotReadWhenBetaIsZero) {
  EXPECT_THAT(run(kDirectName, 0, false), testing::Each(64));
  SKIP_UNLESS_LIBRARY();
  EXPECT_THAT(run(unfused_name(spec), 0, false), testing::Each(64));
}

TEST(Composite, KeepsTheProductInDWhenNoOperandCanBeD) {
  SKIP_UNLESS_LIBRARY();
  const Spec spec(Gemm{.m = 6,
                       .n = 8,
                       .k = 8,
                       .dtype = DType::f32,
                       .ldd = 12,
                       .epilogue = "gelu(acc + bias)",
                       .operands = {{"bias", {.strides = {0, 1}}}},
                       .max_workspace = 0});
  EXPECT_THAT(unfused_name(spec), StartsWith("composite:in_place"));
  expect_right(spec, unfused_name(spec));
}

class CompositeExtension : public testing::TestWithParam<Layout> {};

TEST_P(CompositeExtension, FillsKWithZerosAndDropsSpareOutputs) {
  SKIP_UNLESS_LIBRARY();
  const Spec spec(Gemm{.m = 13, .n = 11, .k = 7, .dtype = DType::f32, .layout = GetParam(), .align = 4});
  const std::string name = first_name(spec, aligning_output(*spec.gemm(), extending(*spec.gemm(), {})));
  EXPECT_THAT(name, HasSubstr("extend"));
  expect_right(spec, name);
}

INSTANTIATE_TEST_SUITE_P(Layouts, CompositeExtension,
                         testing::Values(Layout::RR, Layout::RC, Layout::CR, Layout::CC),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(Composite, TransposesBAsItCopiesIt) {
  SKIP_UNLESS_LIBRARY();
  for (const Gemm& gemm : {Gemm{.m = 70, .n = 12, .k = 7, .dtype = DType::f32, .ldb = 9},
                           Gemm{.m = 70, .n = 1, .k = 7, .dtype = DType::f32, .batch = 3}}) {
    const Spec spec(gemm);
    const std::string name = first_name(spec, {aligning_one_input(*spec.gemm())});
    EXPECT_THAT(name, StartsWith("composite:copy_b+transpose_b{"));
    expect_right(spec, name);
  }
}

TEST(Composite, ExtendsAGatedBatchWithABroadcastMatrix) {
  SKIP_UNLESS_LIBRARY();
  const Spec spec(Gemm{.m = 5,
                       .n = 7,
                       .k = 10,
                       .dtype = DType::f32,
                       .layout = Layout::CC,
                       .batch = 3,
                       .stride_b = 0,
                       .epilogue = "silu(gate) * up"});
  expect_right(spec, first_name(spec, aligning_output(*spec.gemm(), extending(*spec.gemm(), {}))));
}

/// Lists ten kernels for any GEMM whose A and B are aligned.
class NeedsAlignedInputs final : public Provider {
 public:
  std::string_view name() const override { return "aligned"; }
  bool owns(std::string_view candidate) const override { return candidate.starts_with("aligned"); }
  std::string version(std::string_view) const override { return "1"; }
  std::vector<std::string> candidates(const Spec& spec, const SearchOptions&) const override {
    std::vector<std::string> names;
    const bool accepts = spec.gemm() != nullptr && aligning_inputs(*spec.gemm(), {}) == Recipe{};
    for (int i = 0; accepts && i < 10; ++i) names.push_back("aligned" + std::to_string(i));
    return names;
  }
  std::unique_ptr<Kernel> load(const Spec&, std::string_view, const BinarySource&) const override {
    return nullptr;
  }
};

/// The recipes of the composite candidates on an absent GPU, each with its number of candidates.
std::map<std::string, int> cuda_recipes(const Gemm& gemm) {
  ProviderSet set({offline_target(parse_arch("80"))});
  set.add(std::make_unique<NeedsAlignedInputs>());
  std::map<std::string, int> counts;
  for (const std::string& name : set.candidates(Spec(gemm), {.providers = {"composite"}})) {
    const bool own = name.find("{aligned") != std::string::npos;
    ++counts[name.substr(kNamePrefix.size(), name.find('{') - kNamePrefix.size()) +
             (own ? " own" : " library")];
  }
  return counts;
}

TEST(CompositeOnCuda, PadsForOurKernelsAndForTheLibrary) {
  using Counts = std::map<std::string, int>;
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 64, .k = 64}), Counts{});
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 64, .k = 61, .layout = Layout::RR}),
            (Counts{{"copy_a own", 6}, {"copy_a library", 1}, {"copy_a+copy_b+extend library", 1}}));
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 61, .k = 64}),
            (Counts{{"via_bf16 library", 1}, {"copy_b+extend+via_bf16 library", 1}}));
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 64, .k = 64, .align = 2}),
            (Counts{{"copy_a+copy_b+via_bf16 own", 6}, {"copy_a+copy_b+via_bf16 library", 1}}));
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 64, .k = 64, .epilogue = "relu(acc)"}),
            (Counts{{"in_place+via_bf16 library", 1}}));
  EXPECT_EQ(cuda_recipes({.m = 64, .n = 64, .k = 64, .dtype = DType::e5m2}),
            (Counts{{"copy_a+copy_b+as_bf16 own", 6}, {"copy_a+copy_b+as_bf16 library", 1}}));
}

class RandomGemm {
 public:
  explicit RandomGemm(int seed) : generator_(seed) {}

  Gemm draw() {
    Gemm gemm{.m = extent(), .n = extent(), .k = extent(), .dtype = type()};
    if (one_in(4)) gemm.b_dtype = type();
    if (one_in(3)) gemm.out = type();
    gemm.layout = pick({Layout::RR, Layout::RC, Layout::CR, Layout::CC});
    gemm.align = pick({16, 16, 16, 4, 1});
    draw_epilogue(gemm);
    const Spec tight(gemm);
    if (one_in(3)) gemm.lda = tight.gemm()->lda + pick({1, 8, 16});
    if (one_in(3)) gemm.ldb = tight.gemm()->ldb + pick({1, 8, 16});
    if (one_in(3)) gemm.ldd = gemm.n + pick({1, 8, 16});
    if (one_in(3)) draw_batch(gemm);
    if (one_in(8)) gemm.max_workspace = pick({0, 20000});
    return gemm;
  }

 private:
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[generator_() % options.size()];
  }
  bool one_in(unsigned count) { return generator_() % count == 0; }
  std::int64_t extent() { return pick({1, 3, 16, 29, 48, 64, 75, 130}); }

  DType type() {
    // On OpenCL, f64 would add many seconds of compiling CLBlast again.
    if (test::device()->target().backend == Backend::cuda && one_in(10)) return DType::f64;
    return pick({DType::bf16, DType::bf16, DType::f16, DType::f32, DType::tf32, DType::e4m3, DType::e5m2});
  }

  void draw_epilogue(Gemm& gemm) {
    using Epilogue = std::pair<const char*, Operands>;
    const Operand row = {.strides = {0, 1}};
    std::tie(gemm.epilogue, gemm.operands) = pick<Epilogue>({
        {"acc", {}},
        {"acc", {}},
        {"alpha * acc + beta * c", {}},
        {"relu(acc + bias)", {{"bias", row}}},
        {"gate * up + bias", {{"bias", row}}},
        {"acc * sa * sb", {{"sa", {DType::f32, {1, 0}}}, {"sb", {DType::f32, {0, 1}}}}},
        {"tanh(acc) + transposed", {{"transposed", {DType::f16, {1, 256}}}}},
    });
  }

  void draw_batch(Gemm& gemm) {
    gemm.batch = pick({2, 3});
    const Spec tight(gemm);
    if (one_in(2)) gemm.stride_a = pick<std::int64_t>({0, tight.gemm()->stride_a + 3});
    if (one_in(2)) gemm.stride_b = pick<std::int64_t>({0, tight.gemm()->stride_b + 16});
    if (one_in(2)) gemm.stride_d = tight.gemm()->stride_d + 5;
  }

  std::mt19937 generator_;
};

class CompositeSweep : public testing::TestWithParam<int> {};

TEST_P(CompositeSweep, TheDefaultAndEveryCandidateAreRight) {
  // A CPU driver compiles slowly, so it takes one problem where a GPU takes several.
  const int problems = test::device()->target().is_gpu ? 6 : 1;
  RandomGemm random(GetParam());
  for (int problem = 0; problem < problems; ++problem) {
    const Spec spec(random.draw());
    std::set<std::string> names = {providers().default_candidate(spec), std::string(kDirectName)};
    for (const std::string& name : composite_provider().candidates(spec, {.effort = Effort::quick}))
      names.insert(name);
    for (const std::string& name : names) expect_right(spec, name);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, CompositeSweep, testing::Range(0, 20));

}  // namespace
}  // namespace tilewright::composite
