#include <algorithm>
#include <numeric>

#include "problem/arithmetic.h"
#include "problem/number_format.h"
#include "providers/composite/chain.h"

namespace tilewright::composite {
namespace {

constexpr std::int64_t kWorkspaceAlignment = 256;
constexpr std::int64_t kCacheLineBytes = 128;
/// Far beyond any device, and small enough that sums of sizes cannot overflow.
constexpr double kMaxStagingElements = 0x1p56;

/// A batch of matrices as it lies in memory: `lines` runs of `length` adjacent elements each.
struct Lines {
  DType dtype;
  std::int64_t batch, lines, length;
  std::int64_t batch_stride, leading;
  bool resizes;           // `lines` is the run-time size.
  std::int64_t step = 1;  // Between a run's elements, which are not adjacent in a transposed view.

  /// Without a batch axis where there is no batch, so that the run-time axis comes first.
  std::vector<std::int64_t> shape() const {
    return batch > 1 ? std::vector{batch, lines, length} : std::vector{lines, length};
  }
  std::vector<std::int64_t> strides() const {
    std::vector<std::int64_t> all = {batch_stride, lines > 1 ? leading : 0, length > 1 ? step : 0};
    return {all.begin() + (batch > 1 ? 0 : 1), all.end()};
  }
  /// The first part of each matrix of these, with the extents of `part`.
  Lines cut_to(const Lines& part) const {
    return {dtype, batch, part.lines, part.length, batch_stride, leading, resizes, step};
  }
  Lines transposed() const { return {dtype, batch, length, lines, batch_stride, step, false, leading}; }
};

Lines lines_of_a(const GemmSpec& g) {
  const auto [lines, length] = g.a_row_major() ? std::pair(g.m, g.k) : std::pair(g.k, g.m);
  return {storage_type(g.a_type),
          g.stride_a == 0 ? 1 : g.batch,
          lines,
          length,
          g.stride_a,
          g.lda,
          g.batch == 1 && g.layout != Layout::CC};
}

Lines lines_of_b(const GemmSpec& g) {
  const auto [lines, length] =
      g.b_row_major() ? std::pair(g.k, g.b_columns()) : std::pair(g.b_columns(), g.k);
  return {storage_type(g.b_type),       g.stride_b == 0 ? 1 : g.batch, lines, length, g.stride_b, g.ldb,
          g.batch == 1 && g.resizes_k()};
}

Lines lines_of_d(const GemmSpec& g) {
  return {g.out, g.batch, g.m, g.n, g.stride_d, g.ldd, g.batch == 1 && g.a_row_major()};
}

/// The alignment of a pointer `bytes` past one that has `alignment`.
int alignment_after(int alignment, std::int64_t bytes) {
  return static_cast<int>(std::gcd<std::int64_t>(alignment, bytes));
}

Link pointwise_link(const Lines& output, Address address, Expression expression, int align,
                    std::vector<OperandSpec> operands = {}, std::vector<Address> inputs = {}) {
  return {.spec = Spec(PointwiseSpec{.shape = output.shape(),
                                     .out = output.dtype,
                                     .out_strides = output.strides(),
                                     .expression = std::move(expression),
                                     .operands = std::move(operands),
                                     .terms = {.align = align}}),
          .resizes = output.resizes,
          .d = address,
          .inputs = std::move(inputs)};
}

/// The epilogue as a pointwise expression, in which the products are further operands.
Expression with_products_as_operands(const GemmSpec& gemm) {
  Expression expression = {.steps = gemm.expression.steps, .names = gemm.expression.names};
  const auto first = static_cast<int>(expression.names.size());
  for (Step& step : expression.steps) {
    if (step.op == Op::acc || step.op == Op::gate) step = {.op = Op::operand, .operand = first};
    if (step.op == Op::up) step = {.op = Op::operand, .operand = first + 1};
  }
  expression.names.emplace_back(gemm.gated() ? "gate" : "acc");
  if (gemm.gated()) expression.names.emplace_back("up");
  return expression;
}

/// The GEMM at the centre of a recipe, still with the strides of the problem's own matrices.
GemmSpec inner_gemm(const GemmSpec& outer, const Recipe& recipe) {
  GemmSpec inner = outer;
  if (recipe.inputs) inner.a_type = inner.b_type = *recipe.inputs;
  if (recipe.transpose_b) inner.layout = Layout::RR;
  if (recipe.product) {
    inner.n = outer.b_columns();
    inner.out = *recipe.product;
    inner.expression = parse_expression("acc", ExpressionKind::epilogue);
    inner.operands.clear();
  }
  if (recipe.extend) {
    const std::int64_t multiple = kFullAlignment / std::min(size_of(inner.a_type), size_of(inner.b_type));
    if (!inner.a_row_major()) inner.m = round_up(inner.m, multiple);
    if (!inner.resizes_k()) inner.k = round_up(inner.k, multiple);
    inner.n = round_up(inner.n, multiple);
  }
  inner.terms.allow.fp8_fast_accumulate &= is_fp8(inner.a_type);
  inner.terms.allow.reduced_split_k &= size_of(inner.out) <= 2;
  if (recipe.copy_a && recipe.copy_b && recipe.product && !recipe.in_place)
    inner.terms.align = kFullAlignment;
  return inner;
}

/// Whether a matrix that is not copied can stand for the one that the inner GEMM expects.
bool same_matrices(const Lines& given, const Lines& expected) {
  return given.dtype == expected.dtype && given.lines == expected.lines && given.length == expected.length;
}

/// D can be the very same array as an operand only if that operand is broadcast along no axis.
bool may_alias_output(const Spec& spec) {
  const Tensor output = spec.output();
  return std::ranges::any_of(spec.operands(), [&](const OperandSpec& operand) {
    return !operand.scalar && std::ranges::equal(operand.strides, output.strides,
                                                 [](auto x, auto y) { return x != 0 || y == 0; });
  });
}

bool fits(const Spec& spec, const GemmSpec& inner, const Recipe& recipe) {
  const GemmSpec& outer = *spec.gemm();
  const bool writes_d = !recipe.product || recipe.in_place;
  const std::size_t products = outer.gated() ? 2 : 1;
  return !spec.empty() && outer.k > 0 && holds(inner.a_type, outer.a_type) &&
         holds(inner.b_type, outer.b_type) &&
         std::max({inner.m, inner.b_columns(), inner.k}) <= kMaxDimension &&
         (recipe.copy_a || same_matrices(lines_of_a(outer), lines_of_a(inner))) &&
         (recipe.copy_b || same_matrices(lines_of_b(outer), lines_of_b(inner))) &&
         (!recipe.transpose_b || (recipe.copy_b && outer.layout == Layout::RC)) &&
         (!writes_d || same_matrices(lines_of_d(outer), lines_of_d(inner))) &&
         (!recipe.in_place || !may_alias_output(spec)) &&
         (!recipe.product || outer.operands.size() + products <= kMaxOperands);
}

class ChainBuilder {
 public:
  ChainBuilder(const Spec& spec, GemmSpec inner)
      : outer_(*spec.gemm()), bucket_(spec.bucket()), inner_(std::move(inner)) {}

  std::optional<Chain> build(const Recipe& recipe) && {
    Link gemm = {.spec = Spec(inner_), .resizes = bucket_.first != bucket_.last};
    if (recipe.copy_a) {
      gemm.a = stage(lines_of_a(inner_), kCacheLineBytes, inner_.lda, inner_.stride_a);
      add_copy(lines_of_a(outer_), {Address::Base::a}, lines_of_a(inner_), gemm.a, outer_.a_row_major());
    }
    if (recipe.copy_b) {
      gemm.b = stage(lines_of_b(inner_), kCacheLineBytes, inner_.ldb, inner_.stride_b);
      const Lines source = recipe.transpose_b ? lines_of_b(outer_).transposed() : lines_of_b(outer_);
      add_copy(source, {Address::Base::b}, lines_of_b(inner_), gemm.b, !inner_.b_row_major());
    }
    if (recipe.product && !recipe.in_place) {
      // Tight rows let the epilogue merge its axes, so they are padded only if they must be.
      const bool tight = outer_.b_columns() * size_of(inner_.out) % kFullAlignment == 0;
      gemm.d =
          stage(lines_of_d(inner_), tight ? kFullAlignment : kCacheLineBytes, inner_.ldd, inner_.stride_d);
    }
    std::optional<std::int64_t>& allowance = inner_.terms.max_workspace;
    if (allowance) *allowance -= chain_.staging_bytes;
    if (too_large_ || allowance.value_or(0) < 0) return std::nullopt;

    gemm.spec = Spec(inner_);
    chain_.links.push_back(gemm);
    if (recipe.product) add_epilogue(gemm.d);
    return std::move(chain_);
  }

 private:
  /// Finds room in the workspace and sets the strides there. Lines start at multiples of `line_alignment`
  /// bytes, unless they are shorter than that and padding would multiply their size.
  Address stage(const Lines& matrices, std::int64_t line_alignment, std::int64_t& leading,
                std::int64_t& batch_stride) {
    const std::int64_t element = size_of(matrices.dtype);
    const std::int64_t line_bytes = matrices.length * element;
    leading = round_up(line_bytes, line_bytes < line_alignment ? kFullAlignment : line_alignment) / element;
    const std::int64_t elements = (matrices.resizes ? bucket_.last : matrices.lines) * leading;
    batch_stride = matrices.batch > 1 ? elements : 0;
    too_large_ |= leading > kMaxDimension ||
                  static_cast<double>(matrices.batch) * static_cast<double>(elements) > kMaxStagingElements;
    const Address address = {.offset = chain_.staging_bytes};
    if (!too_large_)
      chain_.staging_bytes += round_up(matrices.batch * elements * element, kWorkspaceAlignment);
    return address;
  }

  void add_copy(const Lines& source, Address from, const Lines& staged, Address to, bool lines_run_along_k) {
    chain_.links.push_back(
        pointwise_link(staged.cut_to(source), to, parse_expression("x", ExpressionKind::pointwise),
                       outer_.terms.align, {{.dtype = source.dtype, .strides = source.strides()}}, {from}));
    if (inner_.k == outer_.k) return;

    Lines margin = staged.cut_to(source);
    (lines_run_along_k ? margin.length : margin.lines) = inner_.k - outer_.k;
    const std::int64_t skipped = outer_.k * (lines_run_along_k ? 1 : staged.leading) * size_of(staged.dtype);
    chain_.links.push_back(pointwise_link(margin, {.offset = to.offset + skipped},
                                          parse_expression("0", ExpressionKind::pointwise),
                                          alignment_after(kFullAlignment, skipped)));
  }

  void add_epilogue(Address product) {
    const Lines output = lines_of_d(outer_);
    std::vector<OperandSpec> operands = outer_.operands;
    for (OperandSpec& operand : operands) {
      if (!operand.scalar && outer_.batch == 1) operand.strides.erase(operand.strides.begin());
    }
    std::vector<Address> inputs = {product};
    const std::int64_t up_bytes = outer_.gated() ? outer_.n * size_of(inner_.out) : 0;
    if (outer_.gated()) inputs.push_back({.offset = product.offset + up_bytes});
    operands.insert(operands.end(), inputs.size(),
                    {.dtype = inner_.out, .strides = lines_of_d(inner_).cut_to(output).strides()});
    chain_.links.push_back(pointwise_link(output, {Address::Base::d}, with_products_as_operands(outer_),
                                          alignment_after(outer_.terms.align, up_bytes), std::move(operands),
                                          std::move(inputs)));
  }

  const GemmSpec& outer_;
  Bucket bucket_;
  GemmSpec inner_;
  Chain chain_;
  bool too_large_ = false;
};

}  // namespace

std::optional<Chain> lay_out(const Spec& spec, const Recipe& recipe) {
  GemmSpec inner = inner_gemm(*spec.gemm(), recipe);
  if (!fits(spec, inner, recipe)) return std::nullopt;
  return ChainBuilder(spec, std::move(inner)).build(recipe);
}

bool is_aligned(const Terms& terms, DType dtype, std::int64_t leading, std::int64_t batch_stride) {
  return alignment_after(terms.align, std::gcd(leading, batch_stride) * size_of(dtype)) == kFullAlignment;
}

bool holds(DType wide, DType narrow) {
  if (wide == DType::tf32) return narrow == DType::tf32 || size_of(narrow) <= 2;
  const NumberFormat& outer = number_format(wide);
  const NumberFormat& inner = number_format(storage_type(narrow));
  return outer.mantissa_bits >= inner.mantissa_bits && outer.min_exponent <= inner.min_exponent &&
         outer.largest >= inner.largest;
}

}  // namespace tilewright::composite
