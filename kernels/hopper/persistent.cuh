// A block an SM (or a few) walks the tiles of D, loading the next tile while it stores the last.

#include "hopper/producer.cuh"
#include "hopper/warp_store.cuh"

namespace tilewright::hopper {

/// Patches are taken in groups along X, which snake across Y, so that those in progress at one time share
/// their operands in L2.
TW_FUNCTION Work work_of(const Parameters& p, u32 patch) {
  const auto [batch, in_batch] = divide(patch, p.patches_a_batch);
  const auto [group, in_group] = divide(in_batch, p.patches_a_group);
  const bool is_whole = (group + 1) * p.group.value <= p.x.patches.value;
  const auto [y, x] = divide(in_group, is_whole ? p.group : p.last_group);
  Work work = Work::in_patch(Seat::own(), batch, group * p.group.value + x,
                             group % 2 == 0 ? y : p.y.patches.value - 1 - y, 0, p.steps);
  work.y -= work.n_lead(p);
  return work;
}

TW_FUNCTION void produce(const Parameters& p, u32 first_patch, u32 patch_stride) {
  Producer producer(p);
  await_setup_as_producer();
  if (!producer.has_work()) return;
  tw_wait_for_previous();
  for (u32 patch = first_patch; patch < p.patches; patch += patch_stride) {
    producer.feed(work_of(p, patch));
  }
  producer.finish();
}

TW_FUNCTION void consume(const Parameters& p, u32 first_patch, u32 patch_stride) {
  constexpr bool kPingpong = kPlan.pingpong;
  const int group = kPingpong ? warp_index() / 4 : 0;
  Consumer consumer;
  WarpStore store;

  if (group == 1) consumer.skip(p.steps);
  u32 turn_parity = group ^ 1;  // The first turn is the first group's.
  await_setup();
  tw_wait_for_previous();
  for (u32 patch = first_patch + group * patch_stride; patch < p.patches;
       patch += (kPingpong ? 2 : 1) * patch_stride) {
    const Work work = work_of(p, patch);
    warm_tile<Extent::vector>(p, work);
    WarpStore::warm_from(0, p, work, consumer);
    if constexpr (kPingpong) wait(spare_barrier(group), turn_parity);
    consumer.accumulate(p, work, [&] {
      if (kPingpong && lane_index() == 0) arrive(spare_barrier(group ^ 1));
    });
    if constexpr (kPingpong) consumer.skip(p.steps);
    turn_parity ^= 1;
    store.store(p, work, consumer);
  }
  store.finish();
}

extern "C" __global__ __launch_bounds__(kPlan.threads(),
                                        kPlan.resident) void gemm(const __grid_constant__ Parameters p) {
  constexpr int kProducerRegisters = kPlan.producer_registers(),
                kConsumerRegisters = kPlan.consumer_registers();
  const u32 first_patch = blockIdx.x / kCluster, patch_stride = gridDim.x / kCluster;
  Producer::prefetch_maps(p, work_of(p, first_patch));
  begin_setup(4);  // In ping-pong, the warps of a consumer hand over the turn.
  if (warp_index() >= kConsumerWarps) {
    if constexpr (kPlan.moves_registers()) shrink_registers<kProducerRegisters>();
    produce(p, first_patch, patch_stride);
  } else {
    prefetch_start(p, work_of(p, first_patch));
    if constexpr (kPlan.moves_registers()) grow_registers<kConsumerRegisters>();
    consume(p, first_patch, patch_stride);
  }
}

}  // namespace tilewright::hopper
