#pragma once

// Evaluates the epilogue on accumulators in registers. The host defines `tw_expression`, TW_OUTPUT_TYPE,
// and TW_OPERANDS(SCALAR, ARRAY), which lists SCALAR(index) and
// ARRAY(index, type, batch stride, row stride, column stride, loads in pairs, index of its guard or -1).

#include "hopper/consumer.cuh"
#include "portable/math.cl"

namespace tilewright::hopper {

constexpr bool kSwapped = kPlan.swapped();
constexpr int kOutputBytes = kPlan.output_bytes;
/// Between a tile's rows, and its columns.
constexpr int kRowSpacing = kSwapped ? kYPhases : kXPhases, kColumnSpacing = kPhases / kRowSpacing;

/// A place in D.
struct Position {
  int batch, row, column;

  /// That of this thread's first value in the unit that starts at these lines.
  static __device__ Position in_unit(int batch, int x, int y) {
    x += lane_index() / 4 * kXPhases;
    y += lane_index() % 4 * 2 * kYPhases;
    return kSwapped ? Position{batch, y, x} : Position{batch, x, y};
  }

  /// That of a fragment's value `i`, from that of its first.
  __device__ Position of_value(int i) const {
    const int x = i / 2 * 8 * kXPhases, y = i % 2 * kYPhases;
    return {batch, row + (kSwapped ? y : x), column + (kSwapped ? x : y)};
  }
};

TW_FUNCTION int rows_of_d(const Parameters& p) { return kSwapped ? p.y.lines : p.x.lines; }
TW_FUNCTION int columns_of_d(const Parameters& p) { return kSwapped ? p.x.lines : p.y.lines; }
TW_FUNCTION i64 index_in_d(const Parameters& p, Position at) {
  return at.batch * p.stride_d + (i64)((u64)(u32)at.row * p.ldd) + at.column;
}

template <int kBytes>
struct WordOf;
template <>
struct WordOf<1> {
  using Type = u8;
};
template <>
struct WordOf<2> {
  using Type = u16;
};
template <>
struct WordOf<4> {
  using Type = u32;
};
template <>
struct WordOf<8> {
  using Type = u64;
};
template <>
struct WordOf<16> {
  using Type = uint4;
};
template <int kBytes>
using Word = typename WordOf<kBytes>::Type;

enum class Extent { vector, matrix };

template <int kIndex, int kType, i64 kBatchStride, i64 kRowStride, i64 kColumnStride, bool kPairs, int kGuard>
struct ArrayOperand {
  static constexpr int kBytes = TW_SIZE(kType);
  static constexpr Extent kExtent = kRowStride == 0 || kColumnStride == 0 ? Extent::vector : Extent::matrix;

  static __device__ bool is_read(const Parameters& p) {
    return kGuard < 0 || p.operands[max(kGuard, 0)].scalar != 0;
  }

  /// Places outside D read its nearest row or column, and an unread array reads a stand-in that the host
  /// gives. So there are no branches, and a thread's loads are all in flight together.
  static __device__ i64 index(const Parameters& p, Position at, int width) {
    if constexpr (kPlan.n_leads) at.column = max(at.column, 0);
    const i64 offset = at.batch * kBatchStride + min(at.row, rows_of_d(p) - 1) * kRowStride +
                       min(at.column, columns_of_d(p) - width) * kColumnStride;
    return is_read(p) ? offset : 0;
  }

  static __device__ float load(const Parameters& p, Position first, int i) {
    const u8* array = p.operands[kIndex].array;
    float value;
    if constexpr (kPairs) {
      const auto pair = *(const Word<2 * kBytes>*)(array + index(p, first.of_value(i & 2), 2) * kBytes);
      value = tw_decode(kType, (Word<kBytes>)(pair >> (i % 2 * 8 * kBytes)));
    } else {
      value = tw_load(kType, array, index(p, first.of_value(i), 1));
    }
    return is_read(p) ? value : 0;
  }

  /// Brings a window of D's shape into L1, with its sectors spread over `kThreads` threads.
  template <int kRows, int kColumns, int kThreads>
  static __device__ void warm(const Parameters& p, Position corner) {
    constexpr int kSector = kSectorBytes / kBytes;
    constexpr int kRowStep = kRowStride == 0 ? kRows : kRowStride == 1 ? kSector : 1;
    constexpr int kColumnStep = kColumnStride == 0 ? kColumns : kColumnStride == 1 ? kSector : 1;
    constexpr int kAcross = parts(kColumns, kColumnStep), kCount = parts(kRows, kRowStep) * kAcross;
    for (int i = threadIdx.x % kThreads; i < kCount; i += kThreads) {
      const Position at{corner.batch, corner.row + i / kAcross * kRowStep * kRowSpacing,
                        corner.column + i % kAcross * kColumnStep * kColumnSpacing};
      warm_sector(p.operands[kIndex].array + index(p, at, 1) * kBytes, sink());
    }
  }
};

/// Brings a window of the epilogue's vectors or matrices into L1. This reads, so the previous kernel
/// must have finished.
template <Extent kExtent, int kRows, int kColumns, int kThreads>
TW_FUNCTION void warm_operands(const Parameters& p, Position corner) {
#define TW_SCALAR(index)
#define TW_ARRAY(...)                                          \
  if constexpr (ArrayOperand<__VA_ARGS__>::kExtent == kExtent) \
    ArrayOperand<__VA_ARGS__>::warm<kRows, kColumns, kThreads>(p, corner);
  TW_OPERANDS(TW_SCALAR, TW_ARRAY)
#undef TW_SCALAR
#undef TW_ARRAY
}

/// Called by the consumers that share the tile.
template <Extent kExtent>
TW_FUNCTION void warm_tile(const Parameters& p, const Work& work) {
  constexpr int kThreads = kPlan.consumers_a_tile() * kGroupThreads;
  if constexpr (kSwapped) {
    warm_operands<kExtent, kYLines, kXLines, kThreads>(p, {work.batch, work.y, work.x});
  } else {
    warm_operands<kExtent, kXLines, kYLines, kThreads>(p, {work.batch, work.x, work.y});
  }
}

/// Two values of D that are adjacent along Y, encoded.
using OutputPair = Word<2 * kOutputBytes>;

/// A fragment's two pairs, 8 lines of X apart.
struct Outputs {
  OutputPair pairs[2];
};

TW_FUNCTION Outputs evaluate(const Parameters& p, Position first, const Fragment& fragment) {
  float results[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#define TW_SCALAR(index) p.operands[index].scalar,
#define TW_ARRAY(...) ArrayOperand<__VA_ARGS__>::load(p, first, i),
    const float operands[] = {TW_OPERANDS(TW_SCALAR, TW_ARRAY) 0};
#undef TW_SCALAR
#undef TW_ARRAY
    results[i] = tw_expression(fragment.values[0][i], fragment.values[kProducts - 1][i], operands);
  }
  const auto encode = [](float low, float high) -> OutputPair {
    if constexpr (kOutputBytes == 4) return (u64)__float_as_uint(high) << 32 | __float_as_uint(low);
    return tw_encode_pair(TW_OUTPUT_TYPE, low, high);
  };
  return {{encode(results[0], results[1]), encode(results[2], results[3])}};
}

}  // namespace tilewright::hopper
