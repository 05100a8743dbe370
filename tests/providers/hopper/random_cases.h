#pragma once

#include <random>

#include "providers/hopper/config.h"

namespace tilewright::hopper {

struct RandomCase {
  Spec spec;
  Config config;
};

/// A problem with sizes off the tiles' and any layout, strides, alignment, types and epilogue, and a config
/// that runs it. Successive seeds go through each kind of config in turn.
RandomCase random_case(int seed, const Target& target);

/// How many kinds there are.
inline constexpr int kKinds = 25;

}  // namespace tilewright::hopper
