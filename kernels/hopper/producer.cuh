#pragma once

// Fills the ring from global memory: by TMA, or with the producer's threads where an operand is unaligned.

#include "hopper/unaligned.cuh"

namespace tilewright::hopper {

constexpr int kPrefetchRuns = 4;  // That adjacent threads prefetch together.

/// Brings this block's part of some runs of k into L2, with `kThreads` adjacent threads. It keeps out of
/// TMA's queue, where it would hold up the loads of the kernel that is still running.
template <int kThreads, bool kIsX>
TW_FUNCTION void prefetch_runs(const Operand<kIsX>& operand, int first_run, int end_run) {
  const int thread = threadIdx.x % kThreads;
#pragma unroll 1
  for (int run = first_run + thread % kPrefetchRuns; run < end_run; run += kPrefetchRuns) {
#pragma unroll
    for (int panel = 0; panel < Operand<kIsX>::kPanels; ++panel) {
      const Box box = operand.from_zero(operand.box_of(run, panel));
#pragma unroll 1
      for (int row = thread / kPrefetchRuns; row < operand.valid_rows(box); row += kThreads / kPrefetchRuns)
        prefetch_line(operand.address_of(box, row));
    }
  }
}

/// Brings the start of a block's work into L2, which is safe while the previous kernel runs. Called by the
/// consumers, who have nothing else to do yet. Where patches share lines, only the first fetches them.
TW_FUNCTION void prefetch_start(const Parameters& p, const Work& work) {
  const int first = work.first_step * kDepth, end = first + min(work.steps * kDepth, p.prefetch_runs);
  if (work.x < kPatchX * kXSpan && work.x % kXPhases == 0)
    prefetch_runs<32 * kConsumerWarps>(Operand<false>(p, work), first, end);
  if (work.y < kPatchY * kYSpan && work.y % kYPhases == 0)
    prefetch_runs<32 * kConsumerWarps>(Operand<true>(p, work), first, end);
}

/// The blocks of the cluster that need what this one loads of an operand, as bits.
template <bool kIsX>
TW_FUNCTION u16 sharer_ranks() {
  u32 ranks = 0;
  Seat seat = Seat::own();
#pragma unroll
  for (int i = 0; i < (kIsX ? kPatchY : kPatchX); ++i) {
    (kIsX ? seat.y : seat.x) = i;
    ranks |= 1u << seat.rank();
  }
  return ranks;
}

/// One warp, or a warpgroup if it copies. Whole warps run the loop and elect a lane only to issue: in
/// divergent code each TMA instruction would become a loop over the lanes.
class Producer {
 public:
  __device__ explicit Producer(const Parameters& p) : p_(p), leads_(warp_index() == kConsumerWarps) {}

  /// Called first of all: the tensor maps come from memory too.
  static __device__ void prefetch_maps(const Parameters& p, const Work& first) {
    if (warp_index() != kConsumerWarps || !elect_lane()) return;
    if (!Operand<true>::kByThreads) prefetch_map(Operand<true>(p, first).map());
    if (!Operand<false>::kByThreads) prefetch_map(Operand<false>(p, first).map());
  }

  __device__ bool has_work() const { return kCopies || leads_; }

  __device__ void feed(const Work& work) {
    const Operand<true> x(p_, work);
    const Operand<false> y(p_, work);
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step, cursor_.advance()) {
      const int run = (work.first_step + step) * kDepth;
      wait(cursor_.drained(), cursor_.parity ^ 1);
      if ((!kCopies || leads_) && elect_lane()) request_stage(x, y, run);
      __syncwarp();
      if constexpr (kCopies) copy_stage(x, y, run, (work.first_step + work.steps) * kDepth);
    }
  }

  /// Lets the next kernel start, so that its prefetch keeps memory busy between the two. Then waits, since a
  /// block must not leave while others may still arrive on its barriers.
  __device__ void finish() {
    tw_let_next_start();
    if constexpr (kPatchTiles > 1) {
#pragma unroll 1
      for (int stage = 0; stage < kStages; ++stage, cursor_.advance())
        wait(cursor_.drained(), cursor_.parity ^ 1);
    }
  }

 private:
  static constexpr bool kCopies = kPlan.loads_by_threads();
  static constexpr int kTmaBytes =
      (kPlan.x.by_threads ? 0 : kPlan.x.bytes()) + (kPlan.y.by_threads ? 0 : kPlan.y.bytes());

  /// Starts a stage's TMA loads. Called by one lane.
  __device__ void request_stage(const Operand<true>& x, const Operand<false>& y, int run) const {
    arrive_expecting(cursor_.filled(), kDepth * kTmaBytes);
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if constexpr (!Operand<true>::kByThreads) request_boxes(x, run, i);
      if constexpr (!Operand<false>::kByThreads) request_boxes(y, run, i);
    }
  }

  /// For the `index`-th run of the stage.
  template <bool kIsX>
  __device__ void request_boxes(const Operand<kIsX>& operand, int first_run, int index) const {
    using Source = Operand<kIsX>;
    const TensorMap& map = operand.map();
    const u32 streamed = (kIsX ? p_.x : p_.y).streamed;
    const u32 first = cursor_.base + cursor_.offset() + index * kRunBytes + Source::kOffset +
                      Source::part() * Source::kBoxRows * kRowBytes;
#pragma unroll
    for (int panel = 0; panel < Source::kPanels; ++panel) {
      const u32 destination = first + panel * Source::kPanelBytes;
      const Box box = operand.in_map(operand.box_of(first_run + index, panel));
      if constexpr ((kIsX ? kPatchY : kPatchX) > 1) {
        multicast_box(destination, map, box, cursor_.filled(), streamed, sharer_ranks<kIsX>());
      } else {
        load_box(destination, map, box, cursor_.filled(), streamed);
      }
    }
  }

  __device__ void copy_stage(const Operand<true>& x, const Operand<false>& y, int run, int end_run) const {
    // In runs. Registers hold one at most, so L2 must cover the latency of memory.
    constexpr int kLookahead = 3;
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if (const int ahead = run + i + kLookahead; ahead % kPrefetchRuns == 0) {
        const int end = min(ahead + kPrefetchRuns, end_run);
        if constexpr (Operand<true>::kByThreads) prefetch_runs<kGroupThreads>(x, ahead, end);
        if constexpr (Operand<false>::kByThreads) prefetch_runs<kGroupThreads>(y, ahead, end);
      }
    }
    copy_runs(x, y, run, shared_memory + cursor_.offset());
    publish_shared_writes();
    __syncwarp();
    if (lane_index() == 0) arrive(cursor_.filled());
  }

  const Parameters& p_;
  bool leads_;  // This warp issues the TMA loads.
  Cursor cursor_;
};

}  // namespace tilewright::hopper
