#pragma once

// Multiplies what the ring holds into a warpgroup's registers.

#include "hopper/granule.cuh"
#include "hopper/operand.cuh"

namespace tilewright::hopper {

constexpr int kBlocks = kPlan.blocks();
constexpr int kColumnGroups = kPlan.y.lines / 8;
constexpr int kChunkGroups = kPlan.chunk_groups();
constexpr int kChunksABlock = parts(kColumnGroups, kChunkGroups);
constexpr int kProducts = kPlan.products();

/// A thread's share of a unit, which is 16 lines of X by 8 of Y. With x = lane / 4 and y = lane % 4 * 2, it
/// holds (x, y), (x, y + 1), (x + 8, y) and (x + 8, y + 1) of acc, or of gate and then up.
struct alignas(16) Fragment {
  float values[kProducts][4];
};

class Consumer {
 public:
  __device__ Consumer() : warp_(warp_index()), first_block_(kPingpong ? 0 : warp_ / 4 * kBlocks) {}

  /// Where this warp's units of `block` start, counting the tile's own lines of X.
  __device__ int first_line(int block) const { return (first_block_ + block) * kBlockLines + warp_ % 4 * 16; }

  __device__ Fragment fragment(int block, int column_group) const {
    Fragment result;
#pragma unroll
    for (int i = 0; i < 4 * kProducts; ++i) {
      const int half = i / 4;
      result.values[half][i % 4] = kXHalves == 2
                                       ? sums_[half * kBlocks + block][4 * column_group + i % 4]
                                       : sums_[block][4 * (half * kColumnGroups + column_group) + i % 4];
    }
    return result;
  }

  /// The `chunk`-th run of fragments, counting along Y and then over the blocks. Registers cannot be
  /// indexed, so this branches to the right moves. In return an epilogue is a loop, which compiles several
  /// times sooner than one unrolled over the tile.
  template <int kFirst = 0, int kEnd = kBlocks * kChunksABlock>
  __device__ void take(int chunk, Fragment (&fragments)[kChunkGroups]) const {
    constexpr int kMiddle = (kFirst + kEnd) / 2;
    if constexpr (kEnd - kFirst == 1) {
#pragma unroll
      for (int i = 0; i < kChunkGroups; ++i) {
        const int group = kFirst % kChunksABlock * kChunkGroups + i;
        fragments[i] = group < kColumnGroups ? fragment(kFirst / kChunksABlock, group) : Fragment{};
      }
      asm volatile("");  // Keeps the branches from becoming a select for every register.
    } else if (chunk < kMiddle) {
      take<kFirst, kMiddle>(chunk, fragments);
    } else {
      take<kMiddle, kEnd>(chunk, fragments);
    }
  }

  __device__ void skip(int steps) { cursor_.skip(steps); }

  /// Sums the work's stages, at least one. Calls `issued` once the last of them is on its way.
  template <class Callback>
  __device__ void accumulate(const Parameters& p, const Work& work, Callback issued) {
    if (work.first_step == 0 && work.k_lead_bytes(p) > 0) clear_lead(work.k_lead_bytes(p));
#pragma unroll
    for (int i = 0; i < kSets * kRegisters; ++i) sums_[i / kRegisters][i % kRegisters] = 0;
    if constexpr (kPlan.promotes) {
      accumulate_with_promotion(work.steps, issued);
    } else {
      accumulate_in_place(work.steps, issued);
    }
  }

 private:
  static constexpr bool kPingpong = kPlan.pingpong;
  static constexpr int kXHalves = kPlan.x.halves, kSets = kBlocks * kXHalves,
                       kRegisters = kPlan.instruction_n() / 2;

  /// What TMA loads before a phased line belongs to another, or to nothing. The other operand is 0 there, but
  /// that would not cancel an infinity or a NaN.
  __device__ void clear_lead(int bytes) const {
    using Phased = Operand<(kXPhases > 1)>;
    constexpr int kThreads = kPlan.consumers_a_tile() * kGroupThreads;
    wait(cursor_.filled(), cursor_.parity);
    for (int row = threadIdx.x % kThreads; row < (kXPhases > 1 ? kXLines : kYLines); row += kThreads) {
      uint4& granule = *(uint4*)(shared_memory + cursor_.offset() + Phased::kOffset +
                                 swizzled(row * kRowBytes, kRowBytes));
      granule = masked(granule, bytes, 16);
    }
    publish_shared_writes();
    meet<kThreads>(kPingpong ? 1 + warp_ / 4 : 1);
  }

  /// Multiplies one run of k for one of this consumer's blocks of X.
  __device__ void multiply_run(float (&sums)[kRegisters], int set, int run, bool accumulate) const {
    constexpr int kXBytes = kPlan.x.bytes();
    constexpr int kXBlockBytes = kPlan.x.block_bytes(), kYBlockBytes = kPlan.y.block_bytes();
    constexpr int kInstructions = kPlan.x.instructions;
    // From one instruction to the next: 32 bytes along a row, or 16 rows, in the descriptor's 16-byte units.
    constexpr int kXAdvance = kPlan.x.k_major ? 2 : kRowBytes, kYAdvance = kPlan.y.k_major ? 2 : kRowBytes;
    const u32 stage = cursor_.base + cursor_.offset();
    const u32 x_offset =
        run * kRunBytes + set / kBlocks * (kXBytes / kXHalves) + set % kBlocks * kXBlockBytes;
    const u64 x = matrix_descriptor(stage + first_block_ * kXBlockBytes, kXBlockBytes) + x_offset / 16;
    const u64 y = matrix_descriptor(stage, kYBlockBytes) + (run * kRunBytes + kXBytes) / 16;
#pragma unroll
    for (int i = 0; i < kInstructions; ++i)
      multiply(sums, x + i * kXAdvance, y + i * kYAdvance, accumulate || i > 0);
  }

  template <class Callback>
  __device__ void accumulate_in_place(int steps, Callback issued) {
#pragma unroll
    for (int set = 0; set < kSets; ++set) pin(sums_[set]);
    Cursor previous;
    int step = 0;
#pragma unroll 1
    do {
      wait(cursor_.filled(), cursor_.parity);
      begin_products();
#pragma unroll
      for (int i = 0; i < kDepth * kSets; ++i) multiply_run(sums_[i % kSets], i % kSets, i / kSets, true);
      commit_products();
      // One stage stays in flight, so that the tensor cores never wait for this loop.
      wait_for_products<1>();
      if (step > 0) release(previous);
      previous = cursor_;
      cursor_.advance();
    } while (++step < steps);
    issued();
    wait_for_products<0>();
    release(previous);
#pragma unroll
    for (int set = 0; set < kSets; ++set) pin(sums_[set]);
  }

  /// The tensor cores keep about 14 bits of an FP8 sum, so each run starts from 0 and is added in f32.
  template <class Callback>
  __device__ void accumulate_with_promotion(int steps, Callback issued) {
    float run_sums[kRegisters];
#pragma unroll 1
    for (int step = 0; step < steps; ++step, cursor_.advance()) {
      wait(cursor_.filled(), cursor_.parity);
#pragma unroll
      for (int i = 0; i < kDepth * kSets; ++i) {
        pin(run_sums);
        begin_products();
        multiply_run(run_sums, i % kSets, i / kSets, false);
        commit_products();
        wait_for_products<0>();
        pin(run_sums);
        if (i == kDepth * kSets - 1) release(cursor_);
#pragma unroll
        for (int j = 0; j < kRegisters; ++j) sums_[i % kSets][j] += run_sums[j];
      }
    }
    issued();
  }

  u32 warp_, first_block_;
  Cursor cursor_;
  float sums_[kSets][kRegisters];
};

}  // namespace tilewright::hopper
