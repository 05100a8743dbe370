#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/problem.h"

namespace tilewright::composite {

inline constexpr std::string_view kNamePrefix = "composite:";

/// How a GEMM is split into steps. With nothing set, it is one step: the GEMM itself.
struct Recipe {
  /// Copy the matrix into the workspace first, with aligned rows.
  bool copy_a = false;
  bool copy_b = false;
  /// The copy of a column-major B is row-major. Only with a row-major A.
  bool transpose_b = false;
  /// The type that the inner GEMM takes both matrices in, if not their own.
  std::optional<DType> inputs;
  /// Round the extents that are adjacent in memory up to 16 bytes. Zeros fill k, and spare outputs are
  /// dropped.
  bool extend = false;
  /// The type of the product that a pointwise kernel makes D from. Unset if the inner GEMM does that itself.
  std::optional<DType> product;
  /// The product is kept in D, not in the workspace.
  bool in_place = false;

  bool operator==(const Recipe&) const = default;
};

/// A recipe with a kernel for each of its steps.
struct Choice {
  Recipe recipe;
  std::vector<std::string> kernels;
};

/// Such as `composite:copy_b+as_f32+via_f32{copy's name}{GEMM's name}{epilogue's name}`.
std::string name_of(const Choice& choice);
/// Throws `unsupported` for any other text.
Choice parse_choice(std::string_view name);

}  // namespace tilewright::composite
