#include "providers/composite/proposals.h"

#include <algorithm>

#include "providers/composite/chain.h"

namespace tilewright::composite {
namespace {

bool has_f64_input(const GemmSpec& gemm) { return gemm.a_type == DType::f64 || gemm.b_type == DType::f64; }

bool has_aligned_output(const GemmSpec& gemm) {
  return is_aligned(gemm.terms, gemm.out, gemm.ldd, gemm.stride_d);
}

/// The types that a product may be rounded to before the epilogue, narrowest first.
std::vector<DType> product_types(const GemmSpec& gemm) {
  if (has_f64_input(gemm)) return {DType::f64};
  // A product of other types may overflow f16 before the epilogue scales it down.
  const bool f16_is_safe = gemm.plain() || (gemm.a_type == DType::f16 && gemm.b_type == DType::f16);
  const bool rounds = gemm.out == DType::bf16 || (gemm.out == DType::f16 && f16_is_safe);
  if (rounds && Spec(gemm).compute_type() != DType::f64) return {gemm.out, DType::f32};
  return {DType::f32};
}

/// The ways to prepare A and B: as they are, aligned, then cast exactly to ever wider types.
std::vector<Recipe> preparations(const GemmSpec& gemm) {
  std::vector<Recipe> recipes = {{}, aligning_inputs(gemm, {}), extending(gemm, aligning_inputs(gemm, {}))};
  for (const DType type : {DType::bf16, DType::f16, DType::tf32, DType::f32, DType::f64}) {
    const bool exact = holds(type, gemm.a_type) && holds(type, gemm.b_type);
    // A tf32 matrix is rounded only in a product with another.
    const bool rounds = type == DType::tf32 && (gemm.a_type == type || gemm.b_type == type);
    if (!exact || rounds || (type == DType::f64 && !has_f64_input(gemm))) continue;
    recipes.push_back({.copy_a = storage_type(gemm.a_type) != storage_type(type),
                       .copy_b = storage_type(gemm.b_type) != storage_type(type),
                       .inputs = type});
  }
  return recipes;
}

}  // namespace

std::vector<Recipe> default_recipes(const GemmSpec& gemm) {
  std::vector<Recipe> recipes;
  for (const Recipe& base : preparations(gemm)) {
    if (std::ranges::count(recipes, base) > 0) continue;
    recipes.push_back(base);
    std::ranges::copy(unfused_recipes(gemm, base), std::back_inserter(recipes));
  }
  std::erase(recipes, Recipe{});
  return recipes;
}

std::vector<Recipe> unfused_recipes(const GemmSpec& gemm, const Recipe& base) {
  std::vector<Recipe> recipes;
  for (const DType type : product_types(gemm)) {
    Recipe staged = base;
    staged.product = type;
    Recipe in_place = staged;
    in_place.in_place = true;
    // Libraries write an unaligned D slowly, but doing so needs no workspace.
    recipes.push_back(has_aligned_output(gemm) ? in_place : staged);
    recipes.push_back(has_aligned_output(gemm) ? staged : in_place);
  }
  return recipes;
}

Recipe aligning_inputs(const GemmSpec& gemm, Recipe base) {
  base.copy_a |= !is_aligned(gemm.terms, gemm.a_type, gemm.lda, gemm.stride_a);
  base.copy_b |= !is_aligned(gemm.terms, gemm.b_type, gemm.ldb, gemm.stride_b);
  return base;
}

Recipe aligning_one_input(const GemmSpec& gemm) {
  // Our kernels load an unaligned matrix at full speed if k is adjacent in it and not in the other.
  constexpr std::int64_t kFewRows = 64;
  if (gemm.layout == Layout::RC && gemm.m > kFewRows && !is_fp8(gemm.b_type))
    return {.copy_b = true, .transpose_b = true};
  const bool one_along_k = gemm.a_row_major() == gemm.b_row_major();
  const bool copies_a = one_along_k ? !gemm.a_row_major() : gemm.a().span_bytes() <= gemm.b().span_bytes();
  return {.copy_a = copies_a, .copy_b = !copies_a};
}

std::vector<Recipe> aligning_output(const GemmSpec& gemm, const Recipe& base) {
  std::vector<Recipe> recipes = unfused_recipes(gemm, base);
  if (has_aligned_output(gemm)) {
    recipes.insert(recipes.begin(), base);
  } else {
    std::erase_if(recipes, [](const Recipe& recipe) { return recipe.in_place; });
  }
  return recipes;
}

Recipe extending(const GemmSpec& gemm, Recipe base) {
  const int element =
      base.inputs ? size_of(*base.inputs) : std::min(size_of(gemm.a_type), size_of(gemm.b_type));
  const auto ragged = [&](std::int64_t extent) { return extent * element % kFullAlignment != 0; };
  const bool extends_k = !gemm.resizes_k() && ragged(gemm.k);
  const bool extends_a = extends_k || (!gemm.a_row_major() && ragged(gemm.m));
  const bool extends_b = extends_k || ragged(gemm.b_columns());
  base.extend = extends_a || extends_b;
  base.copy_a |= extends_a;
  base.copy_b |= extends_b;
  return base;
}

}  // namespace tilewright::composite
