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
  if (row >= inside.row - box.row && row < operand.valid_rows(box) && piece.first < piece.end) {
    if (piece.first + piece.skew < 16) piece.low = aligned[0];
    if (piece.end + piece.skew > 16) piece.high = aligned[1];
  }
  return piece;
}

/// Copies a stage's runs of k to the stage at `stage_offset` in shared memory.
template <bool kIsX>
TW_FUNCTION void copy_runs(const Operand<kIsX>& operand, int first_run, u32 stage_offset) {
  using Source = Operand<kIsX>;
  constexpr int kPasses = parts(Source::kBoxRows, kPassRows), kARun = Source::kPanels * kPasses;
  constexpr int kPieces = kDepth * kARun;
  constexpr int kBatch = 8;  // Pieces in flight a thread, which registers limit.
#pragma unroll
  for (int first = 0; first < kPieces; first += kBatch) {
    Piece pieces[kBatch];
#pragma unroll
    for (int i = first; i < first + kBatch && i < kPieces; ++i) {
      const Box box = operand.box_of(first_run + i / kARun, i % kARun / kPasses);
      pieces[i - first] = fetch_piece(operand, box, row_in(i % kPasses));
    }
#pragma unroll
    for (int i = first; i < first + kBatch && i < kPieces; ++i) {
      const int row = row_in(i % kPasses);
      if (row >= Source::kBoxRows) continue;
      const u32 panel = i / kARun * kRunBytes + Source::kOffset + i % kARun / kPasses * Source::kPanelBytes;
      *(uint4*)(shared_memory + stage_offset + panel + swizzled(row * kRowBytes + column_byte(), kRowBytes)) =
          pieces[i - first].realigned();
    }
  }
}

}  // namespace tilewright::hopper
