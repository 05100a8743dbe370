#pragma once

// Takes unaligned bytes out of the aligned words around them.

#include "portable/prelude.cl"

#ifdef TW_CUDA
#define funnel_right(low, high, bits) __funnelshift_r(low, high, bits)
#else
#define funnel_right(low, high, bits) ((u32)(upsample(high, low) >> (bits)))
#endif

/// Moves `bytes` bytes down to the start of `words` from `shift` bytes in, which is less than 16.
/// Selects stand in for a run-time index, which would put the words in memory.
TW_FUNCTION void shift_down(int bytes, u32 shift, u32* words) {
  const int count = bytes / 4;
  if (bytes >= 16) {
#pragma unroll
    for (int w = 0; w < count + 2; ++w) words[w] = shift & 8 ? words[w + 2] : words[w];
  }
  if (bytes >= 8) {
#pragma unroll
    for (int w = 0; w < count + 1; ++w) words[w] = shift & 4 ? words[w + 1] : words[w];
  }
#pragma unroll
  for (int w = 0; w < count; ++w) words[w] = funnel_right(words[w], words[w + 1], (shift & 3) * 8);
}
