#pragma once

// A granule is 16 aligned bytes: the most that a thread moves at once, and the least that TMA does.

#include "portable/shift.cl"

namespace tilewright::hopper {

/// The 16 bytes that start `skew` bytes into two adjacent granules.
TW_FUNCTION uint4 shifted(uint4 low, uint4 high, u32 skew) {
  u32 words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  shift_down(16, skew, words);
  return {words[0], words[1], words[2], words[3]};
}

/// With zeros for the bytes outside [first, end).
TW_FUNCTION uint4 masked(uint4 granule, int first, int end) {
  const auto below = [](int byte) { return __funnelshift_lc(~0u, 0, max(8 * byte, 0)); };
  const auto kept = [&](int word) { return below(end - 4 * word) & ~below(first - 4 * word); };
  return {granule.x & kept(0), granule.y & kept(1), granule.z & kept(2), granule.w & kept(3)};
}

}  // namespace tilewright::hopper
