#pragma once

// The epilogue of the persistent kernels.

#include "hopper/epilogue.cuh"

namespace tilewright::hopper {

/// Takes a warp's results to D through shared memory, so that they leave in whole rows. Warps never wait for
/// each other.
class WarpStore {
 public:
  /// Brings the matrix operands of a few chunks into L1. L1 answers in order, so one miss holds up every load
  /// behind it: they had better miss together.
  static __device__ void warm_from(u32 first, const Parameters& p, const Work& work,
                                   const Consumer& consumer) {
#pragma unroll
    for (u32 chunk = first; chunk < first + kWarmChunks; ++chunk) {
      if (chunk < kChunks)
        warm_operands<Extent::matrix, 16, kChunkColumns, 32>(p, corner_of_chunk(work, consumer, chunk));
    }
  }

  __device__ void store(const Parameters& p, const Work& work, const Consumer& consumer) {
#pragma unroll 1
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const Position corner = corner_of_chunk(work, consumer, chunk);
      if (corner.row >= p.x.lines || corner.column >= p.y.lines) continue;
      Fragment fragments[kChunkGroups];
      consumer.take(chunk, fragments);
      Outputs outputs[kChunkGroups];
#pragma unroll
      for (int i = 0; i < kChunkGroups; ++i) {
        outputs[i] =
            evaluate(p, Position::in_unit(corner.batch, corner.row, corner.column + 8 * i), fragments[i]);
      }
      if ((chunk + 1) % kWarmChunks == 0) warm_from(chunk + 1, p, work, consumer);
      store_chunk(p, work, corner, outputs);
    }
  }

  /// Shared memory must outlast the stores that read it.
  __device__ void finish() const {
    wait_for_warming();
    if (kByTma && lane_index() == 0) wait_for_stores<0>();
  }

 private:
  static constexpr bool kByTma = kPlan.wide_store;
  static constexpr int kWidth = kPlan.chunk_row_bytes(), kChunkBytes = 16 * kWidth;
  static constexpr int kBoundary = smaller(kWidth, kSectorBytes);
  static constexpr int kChunkColumns = 8 * kChunkGroups;
  static constexpr int kFirstMap = kXPhases + kYPhases;
  static constexpr int kBufferOffset = kPlan.buffer_offset();

  static constexpr int kChunks = kBlocks * kChunksABlock;
  /// As many as fit in what shared memory leaves of L1, where each row of a chunk takes a whole line.
  static constexpr int kWarmChunks = kPlan.consumers_a_tile() == 1 ? 2 : 1;

  static __device__ Position corner_of_chunk(const Work& work, const Consumer& consumer, u32 chunk) {
    return {work.batch, work.x + consumer.first_line(chunk / kChunksABlock) * kXPhases,
            work.y + (int)(chunk % kChunksABlock) * kChunkColumns};
  }

  /// A box would run over a tile's last, short chunk into the next tile. And TMA moves whole granules, so it
  /// would run over the ends of a ragged row.
  static __device__ bool fits_box(const Parameters& p, const Work& work, Position corner) {
    const int end = corner.column + kChunkColumns;
    return (kYLines % kChunkColumns == 0 || end <= work.y + kYLines) &&
           (!kPlan.ragged_rows || (corner.column >= 0 && end <= p.y.lines));
  }

  __device__ void store_chunk(const Parameters& p, const Work& work, Position corner,
                              const Outputs (&outputs)[kChunkGroups]) {
    u8* buffer = shared_memory + first_buffer_ + turn_;
    turn_ ^= kChunkBytes;
    if (kByTma && lane_index() == 0) wait_for_stores<1>();
    __syncwarp();
    // The swizzle repeats every 8 rows, and moving along a row only flips bits of the offset.
    const u32 first = swizzled(lane_index() / 4 * kWidth + lane_index() % 4 * 2 * kOutputBytes, kWidth);
#pragma unroll
    for (int i = 0; i < 2 * kChunkGroups; ++i) {
      *(OutputPair*)(buffer + (first ^ i / 2 * 8 * kOutputBytes) + i % 2 * 8 * kWidth) =
          outputs[i / 2].pairs[i % 2];
    }
    if (kByTma && fits_box(p, work, corner)) {
      publish_shared_writes();
      __syncwarp();
      const Box box{corner.column + work.n_lead(p), (int)((u32)corner.row / kXPhases), corner.batch};
      if (lane_index() == 0) store_box(p.maps[kFirstMap + work.phase()], box, shared_address(buffer));
    } else {
      __syncwarp();
      copy_out(p, work, corner);
    }
    // Each chunk is one group of stores, even an empty one, so that waiting for all but one frees a buffer.
    if (kByTma && lane_index() == 0) commit_stores();
  }

  /// The 16 rows of the chunk that was staged last. Bytes count from its first column, and those before 0 are
  /// the previous chunk's, in the other buffer.
  struct Rows {
    u8* corner;  // In D.
    i64 stride;  // Bytes.
    int count;
    int first, end;  // The tile's bytes in each row.

    __device__ u8* at(int row) const { return corner + row * stride; }
    /// How far a row's byte 0 is past a boundary of `bytes`.
    __device__ int skew(int row, u32 bytes) const {
      return kByTma ? 0 : ((u32)(u64)corner + row * (u32)stride) % bytes;
    }
  };

  __device__ const u8* staged(int row, int byte) const {
    return shared_memory + first_buffer_ + (turn_ ^ (byte & kWidth ? 0 : kChunkBytes)) +
           swizzled(row * kWidth + (byte & (kWidth - 1)), kWidth);
  }

  /// Each row is stored in whole sectors, and what is left of it goes with the next chunk.
  __device__ void copy_out(const Parameters& p, const Work& work, Position corner) const {
    const Rows rows{p.d + index_in_d(p, corner) * kOutputBytes, (i64)p.ldd * kXPhases * kOutputBytes,
                    min(parts(p.x.lines - corner.row, kXPhases), 16),
                    (max(work.y, 0) - corner.column) * kOutputBytes,
                    (min(work.y + kYLines, p.y.lines) - corner.column) * kOutputBytes};
    copy_granules<kWidth>(rows, 0);
    if constexpr (kPlan.ragged_rows) {
      if (rows.first >= 0) copy_part_granules(rows, rows.first);
      if (rows.end > kWidth) return;
      if constexpr (!kByTma) copy_granules<kBoundary>(rows, kWidth);
      copy_part_granules(rows, rows.end - 1);
    }
  }

  /// Stores those granules of D that lie wholly in the tile, for `kBytes` from the boundary before `start`.
  template <int kBytes>
  __device__ void copy_granules(const Rows& rows, int start) const {
    constexpr int kLanesARow = kBytes / 16, kRowsAPass = 32 / kLanesARow;
#pragma unroll
    for (int first_row = 0; first_row < 16; first_row += kRowsAPass) {
      const int row = first_row + lane_index() / kLanesARow;
      const int byte = start + lane_index() % kLanesARow * 16 - rows.skew(row, kBoundary);
      const uint4 granule = shifted(*(const uint4*)staged(row % 16, byte & ~15),
                                    *(const uint4*)staged(row % 16, (byte + 15) & ~15), byte & 15);
      store_if(row < rows.count && byte >= rows.first && byte + 16 <= rows.end, rows.at(row) + byte, granule);
    }
  }

  /// Stores the tile's elements in the granule of D that holds each row's `edge`, if it has others too.
  __device__ void copy_part_granules(const Rows& rows, int edge) const {
    using Element = Word<kOutputBytes>;
    constexpr int kLanesARow = 16 / kOutputBytes, kRowsAPass = 32 / kLanesARow;
#pragma unroll
    for (int first_row = 0; first_row < 16; first_row += kRowsAPass) {
      const int row = first_row + lane_index() / kLanesARow;
      const int start = edge - (edge + rows.skew(row, 16)) % 16u;
      const int byte = start + lane_index() % kLanesARow * kOutputBytes;
      const Element element = *(const Element*)staged(row, byte);
      const bool is_part = start < rows.first || start + 16 > rows.end;
      if (is_part && row < rows.count && byte >= rows.first && byte < rows.end)
        *(Element*)(rows.at(row) + byte) = element;
    }
  }

  u32 first_buffer_ = kBufferOffset + warp_index() * 2 * kChunkBytes;
  u32 turn_ = 0;
};

}  // namespace tilewright::hopper
