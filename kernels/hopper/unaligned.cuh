#pragma once

// Loads an operand that TMA cannot, with the producer's warpgroup. Each thread takes 16 bytes of a row, as
// two aligned loads that it shifts into place.

#include "hopper/granule.cuh"
#include "hopper/operand.cuh"

namespace tilewright::hopper {

/// The 32 aligned bytes around 16 that are wanted.
struct Piece {
  uint4 low, high;
  u32 skew;        // Bytes before the wanted ones.
  int first, end;  // Of the wanted bytes that lie inside the matrix. The rest must be 0.

  __device__ uint4 realigned() const { return masked(shifted(low, high, skew), first, end); }
};

constexpr int kPassRows = kGroupThreads / 8;

TW_FUNCTION int row_in(int pass) { return pass * kPassRows + threadIdx.x % kGroupThreads / 8; }
TW_FUNCTION int column_byte() { return threadIdx.x % 8 * 16; }

/// Reads only the aligned 16-byte granules that hold some wanted element.
template <bool kIsX>
TW_FUNCTION Piece fetch_piece(const Operand<kIsX>& operand, Box box, int row) {
  const Box inside = operand.from_zero(box);
  // Passes are 16 rows apart, so the skew is that of the first.
  Piece piece{.skew = (u32)(u64)operand.address_of(box, row_in(0)) % 16,
              .first = column_byte() == 0 ? (inside.column - box.column) * kElementBytes : 0,
              .end = min(operand.valid_bytes(box) - column_byte(), 16)};
  const uint4* aligned = (const uint4*)(operand.address_of(box, row) + column_byte() - piece.skew);
  const bool wanted = row >= inside.row - box.row && row < operand.valid_rows(box) && piece.first < piece.end;
  if (wanted && piece.first + piece.skew < 16) piece.low = aligned[0];
  if (wanted && piece.end + (int)piece.skew > 16) piece.high = aligned[1];
  return piece;
}

/// A thread's pieces of one operand in a stage. There are none if TMA loads it.
template <bool kIsX>
struct Pieces {
  using Source = Operand<kIsX>;
  static constexpr int kPasses = parts(Source::kBoxRows, kPassRows), kARun = Source::kPanels * kPasses;
  static constexpr int kCount = Source::kByThreads ? kDepth * kARun : 0;

  static __device__ Piece fetch(const Source& operand, int first_run, int i) {
    return fetch_piece(operand, operand.box_of(first_run + i / kARun, i % kARun / kPasses),
                       row_in(i % kPasses));
  }

  static __device__ void put(const Piece& piece, u8* stage, int i) {
    const int row = row_in(i % kPasses);
    u8* panel = stage + i / kARun * kRunBytes + Source::kOffset + i % kARun / kPasses * Source::kPanelBytes;
    if (row < Source::kBoxRows)
      *(uint4*)(panel + swizzled(row * kRowBytes + column_byte(), kRowBytes)) = piece.realigned();
  }
};

/// Copies a stage's runs of k. Each batch of loads costs a trip to L2, so batches span runs and operands.
TW_FUNCTION void copy_runs(const Operand<true>& x, const Operand<false>& y, int first_run, u8* stage) {
  constexpr int kOfX = Pieces<true>::kCount, kAll = kOfX + Pieces<false>::kCount;
  constexpr int kBatch = 8;  // Pieces in flight a thread, which registers limit.
#pragma unroll
  for (int first = 0; first < kAll; first += kBatch) {
    Piece pieces[kBatch];
#pragma unroll
    for (int i = first; i < first + kBatch && i < kAll; ++i)
      pieces[i - first] =
          i < kOfX ? Pieces<true>::fetch(x, first_run, i) : Pieces<false>::fetch(y, first_run, i - kOfX);
#pragma unroll
    for (int i = first; i < first + kBatch && i < kAll; ++i)
      i < kOfX ? Pieces<true>::put(pieces[i - first], stage, i)
               : Pieces<false>::put(pieces[i - first], stage, i - kOfX);
  }
}

}  // namespace tilewright::hopper
