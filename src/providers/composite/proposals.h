#pragma once

// Which recipes suit a GEMM. Some that are listed may not fit it: `lay_out` tells.

#include <vector>

#include "problem/spec.h"
#include "providers/composite/recipe.h"

namespace tilewright::composite {

/// Ways to hand the product to a library, those that move the least data first.
std::vector<Recipe> default_recipes(const GemmSpec& gemm);

/// Ways to run the epilogue apart from the GEMM, with the matrices prepared as in `base`; best first.
std::vector<Recipe> unfused_recipes(const GemmSpec& gemm, const Recipe& base);

/// `base`, also copying each of A and B that is not aligned.
Recipe aligning_inputs(const GemmSpec& gemm, Recipe base);

/// For our own kernels, where neither A nor B is aligned: copies one, and leaves them the other.
Recipe aligning_one_input(const GemmSpec& gemm);

/// Ways to finish `base` so that the inner GEMM's output is aligned; best first.
std::vector<Recipe> aligning_output(const GemmSpec& gemm, const Recipe& base);

/// `base` with extents rounded up, and with the copies that this needs.
Recipe extending(const GemmSpec& gemm, Recipe base);

}  // namespace tilewright::composite
