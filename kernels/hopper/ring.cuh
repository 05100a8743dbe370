#pragma once

// The ring of stages in shared memory, between one producer and the consumers.
// The host defines `kPlan`, the kernel's Blueprint.

#include "hopper/ptx.cuh"

namespace tilewright::hopper {

extern __shared__ __align__(1024) u8 shared_memory[];

constexpr int kStages = kPlan.stages;
constexpr int kDepth = kPlan.depth, kRunBytes = kPlan.run_bytes();
constexpr int kConsumerWarps = 4 * kPlan.consumers;
constexpr int kCluster = kPlan.cluster();
constexpr int kBarrierOffset = kPlan.barrier_offset();

constexpr int kPatchX = kPlan.y.sharers, kPatchY = kPlan.x.sharers, kPatchTiles = kPatchX * kPatchY;
constexpr int kXLines = kPlan.x.lines, kYLines = kPlan.y.lines;
constexpr int kXPhases = kPlan.x.phases, kYPhases = kPlan.y.phases, kPhases = kPlan.phases();
constexpr int kXSpan = kPlan.x.span(), kYSpan = kPlan.y.span();

/// A block's place in its cluster: a tile of the patch, and a share of k.
struct Seat {
  u32 x, y, split;

  static __device__ Seat of(u32 rank) {
    return {rank % kPatchX, rank / kPatchX % kPatchY, rank / kPatchTiles};
  }
  static __device__ Seat own() { return of(blockIdx.x % kCluster); }
  __device__ u32 rank() const { return (split * kPatchY + y) * kPatchX + x; }
};

TW_FUNCTION u32 barrier_at(int index) { return shared_address(shared_memory) + kBarrierOffset + 8 * index; }
/// Two barriers that each kernel uses in its own way.
TW_FUNCTION u32 spare_barrier(int index) { return barrier_at(2 * kStages + index); }

/// A word for each lane, after the barriers.
TW_FUNCTION u32 sink() { return barrier_at(0) + kBarrierBytes + 4 * lane_index(); }

/// A position in the ring. The producer and each consumer keep their own.
struct Cursor {
  u32 base = uniform(shared_address(shared_memory));
  u32 stage = 0;
  u32 parity = 0;

  __device__ u32 offset() const {
    constexpr int kStageBytes = kPlan.stage_bytes();
    return stage * kStageBytes;
  }
  __device__ u32 filled() const { return base + kBarrierOffset + 8 * stage; }
  __device__ u32 drained() const { return filled() + 8 * kStages; }

  __device__ void advance() {
    if (++stage == kStages) {
      stage = 0;
      parity ^= 1;
    }
  }
  __device__ void skip(u32 steps) {
    parity ^= (stage + steps) / kStages & 1;
    stage = (stage + steps) % kStages;
  }
};

// Start-up is on the critical path of a small problem, so each role waits for the barriers as late as it can.
// Every thread calls `begin_setup` first. Consumers then call `await_setup` before they use a barrier, and
// producers `await_setup_as_producer` and, last of all, `end_setup_as_producer`.

/// The warp that initialises the barriers is the only producer of this block's stages.
constexpr bool kProducesAlone = kPatchTiles == 1 && !kPlan.loads_by_threads();

TW_FUNCTION void begin_setup(int spare_arrivals) {
  constexpr int kFillers = 1 + (kPlan.loads_by_threads() ? 4 : 0);  // The TMA lane, and each copying warp.
  constexpr int kSpares = kPlan.pingpong ? 2 : kPlan.splits > 1 ? 1 : 0;
  constexpr int kDrainers = 4 * kPlan.consumers_a_tile() * (kPatchX + kPatchY - 1);
  if (warp_index() == kConsumerWarps && elect_lane()) {
#pragma unroll
    for (int index = 0; index < 2 * kStages + kSpares; ++index) {
      init_barrier(barrier_at(index), index < kStages       ? kFillers
                                      : index < 2 * kStages ? kDrainers
                                                            : spare_arrivals);
    }
    if constexpr (kCluster > 1) publish_barriers();
  }
  __syncwarp();
  if constexpr (kCluster > 1) arrive_at_cluster();
}

TW_FUNCTION void await_setup() {
  if constexpr (kCluster > 1) {
    wait_for_cluster();
  } else {
    meet<kPlan.threads()>(0);
  }
}

TW_FUNCTION void await_setup_as_producer() {
  if constexpr (!kProducesAlone) await_setup();
  if constexpr (kProducesAlone && kCluster == 1) arrive_at_block<kPlan.threads()>();
}

TW_FUNCTION void end_setup_as_producer() {
  if constexpr (kProducesAlone && kCluster > 1) wait_for_cluster();
}

/// Called by each consumer warp when it has finished reading a stage. A lane tells each block that fills it:
/// those in this one's row and column of the patch.
TW_FUNCTION void release(const Cursor& cursor) {
  if constexpr (kPatchTiles > 1) {
    const u32 lane = lane_index();
    Seat filler = Seat::own();
    if (lane < kPatchX) filler.x = lane;
    if (lane >= kPatchX) filler.y = (filler.y + 1 + lane - kPatchX) % kPatchY;
    if (lane < kPatchX + kPatchY - 1) arrive_in_block(cursor.drained(), filler.rank());
  } else {
    if (lane_index() == 0) arrive(cursor.drained());
  }
}

/// A tile of D, by its first lines, and the steps of k that this block takes.
struct Work {
  int batch, x, y;
  int first_step, steps;

  /// A seat's tile of the patch at (x, y). Successive patches go through the phases.
  static __device__ Work in_patch(Seat seat, u32 batch, u32 x, u32 y, u32 first_step, u32 steps) {
    return {(int)batch, (int)((x / kXPhases * kPatchX + seat.x) * kXSpan + x % kXPhases),
            (int)((y / kYPhases * kPatchY + seat.y) * kYSpan + y % kYPhases), (int)first_step, (int)steps};
  }

  __device__ u32 phase() const { return (u32)x % kXPhases + (u32)y % kYPhases; }

  __device__ int k_lead_bytes(const Parameters& p) const {
    const OperandSource& phased = kXPhases > 1 ? p.x : p.y;
    return kPlan.k_leads ? lead_bytes(phased.address, phased.row_bytes) : 0;
  }

  /// In elements.
  __device__ int n_lead(const Parameters& p) const {
    return kPlan.n_leads ? lead_bytes(p.d, p.ldd * kPlan.output_bytes) / kPlan.output_bytes : 0;
  }

  __device__ u32 lead_bytes(const u8* matrix, u32 row_bytes) const {
    return ((u32)(u64)matrix + phase() * row_bytes) % 16;
  }
};

}  // namespace tilewright::hopper
