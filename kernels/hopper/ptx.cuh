#pragma once

// Hopper's instructions. Shared memory is addressed by 32-bit offsets.

#include "hopper/blueprint.h"
#include "portable/prelude.cl"

namespace tilewright::hopper {

TW_FUNCTION u32 shared_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

/// For a value that is the same in every lane. The compiler then computes it once, and keeps what follows
/// from it in the uniform registers that TMA, wgmma and barriers take their arguments from.
TW_FUNCTION u32 uniform(u32 value) { return __shfl_sync(~0u, value, 0); }
TW_FUNCTION int warp_index() { return uniform(threadIdx.x / 32); }
TW_FUNCTION int lane_index() { return threadIdx.x % 32; }

struct Division {
  u32 quotient, remainder;
};

/// `number` is below 2^31.
TW_FUNCTION Division divide(u32 number, const Divisor& divisor) {
  const u32 quotient = (__umulhi(number, divisor.multiplier) + number) >> divisor.shift;
  return {quotient, number - quotient * divisor.value};
}

/// True in one lane of a converged warp.
TW_FUNCTION bool elect_lane() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

template <int kCount>
TW_FUNCTION void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
TW_FUNCTION void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

/// Has no branch, so that the stores of an unrolled loop overlap.
TW_FUNCTION void store_if(bool wanted, void* address, uint2 words) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.u32 [%1], {%2, %3}; }" ::"r"((u32)wanted),
      "l"(address), "r"(words.x), "r"(words.y)
      : "memory");
}

TW_FUNCTION void store_if(bool wanted, void* address, uint4 words) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v4.u32 [%1], {%2, %3, %4, %5}; }" ::"r"(
                   (u32)wanted),
               "l"(address), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w));
}

/// The warp holds an 8 x 8 matrix of 16-bit elements, two adjacent ones a lane.
TW_FUNCTION u32 transposed(u32 pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

template <int kThreads>
TW_FUNCTION void arrive_at_block() {
  asm volatile("bar.arrive 0, %0;" ::"n"(kThreads) : "memory");
}

/// Barrier 0 is the whole block's.
template <int kThreads>
TW_FUNCTION void meet(u32 barrier) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(kThreads) : "memory");
}

// Clusters.

// These order no memory accesses.
TW_FUNCTION void arrive_at_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
TW_FUNCTION void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

/// The same place in the shared memory of the cluster's block `rank`.
TW_FUNCTION u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Stores 16 bytes in another block, and counts them on a barrier there.
TW_FUNCTION void send(u32 address, u32 barrier, const float (&values)[4]) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
          address),
      "r"(barrier), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
      : "memory");
}

// Barriers in shared memory.

TW_FUNCTION void init_barrier(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

TW_FUNCTION void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

TW_FUNCTION void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

TW_FUNCTION void arrive_in_block(u32 barrier, u32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}

TW_FUNCTION void arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

#define TW_WAIT_FOR_PHASE(qualifiers)                                                 \
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity" qualifiers        \
               ".shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(barrier), \
               "r"(parity)                                                            \
               : "memory")

/// Returns once the phase of this parity is over. A new barrier counts as past phase 1.
TW_FUNCTION void wait(u32 barrier, u32 parity) { TW_WAIT_FOR_PHASE(""); }
TW_FUNCTION void wait_for_cluster_data(u32 barrier, u32 parity) { TW_WAIT_FOR_PHASE(".acquire.cluster"); }

// L1.

constexpr int kSectorBytes = 32;

/// Brings a sector into L1, which `prefetch` cannot, by copying a word of it to a place that nobody reads.
TW_FUNCTION void warm_sector(const void* address, u32 sink) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(sink), "l"((u64)address & ~3ull));
}
TW_FUNCTION void wait_for_warming() { asm volatile("cp.async.wait_all;"); }

// TMA. A box is named by its first element.

struct Box {
  int column, row, batch;
};

TW_FUNCTION void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}
TW_FUNCTION void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Only data that is loaded once takes a cache hint. Any hint, even `evict_normal`, slows lines that many SMs
// load at the same time.
#define TW_LOAD_BOX(qualifier, more_operands)                                                    \
  "{ .reg .pred once; .reg .b64 policy; setp.ne.u32 once, %6, 0;"                                \
  " createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"                                    \
  " @once " TW_BOX_COPY qualifier ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5]" more_operands \
  ", policy;"                                                                                    \
  " @!once " TW_BOX_COPY qualifier " [%0], [%1, {%2, %3, %4}], [%5]" more_operands "; }"
#define TW_BOX_COPY "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"

TW_FUNCTION void load_box(u32 destination, const TensorMap& map, Box box, u32 barrier, u32 loaded_once) {
  asm volatile(TW_LOAD_BOX("", "")::"r"(destination), "l"(&map), "r"(box.column), "r"(box.row),
               "r"(box.batch), "r"(barrier), "r"(loaded_once)
               : "memory");
}

/// Into each block of the cluster whose bit is set in `ranks`, at the same offsets.
TW_FUNCTION void multicast_box(u32 destination, const TensorMap& map, Box box, u32 barrier, u32 loaded_once,
                               u16 ranks) {
  asm volatile(TW_LOAD_BOX(".multicast::cluster", ", %7")::"r"(destination), "l"(&map), "r"(box.column),
               "r"(box.row), "r"(box.batch), "r"(barrier), "r"(loaded_once), "h"(ranks)
               : "memory");
}

TW_FUNCTION void store_box(const TensorMap& map, Box box, u32 source) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
               "r"(box.column), "r"(box.row), "r"(box.batch), "r"(source)
               : "memory");
}

TW_FUNCTION void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Until at most `kPending` of this thread's groups of stores still read their shared memory.
template <int kPending>
TW_FUNCTION void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// Lets TMA and wgmma see this thread's writes to shared memory.
TW_FUNCTION void publish_shared_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// The hardware's swizzle of an offset into rows of `row_bytes`.
TW_FUNCTION u32 swizzled(u32 offset, int row_bytes) { return offset ^ (offset >> 3 & (row_bytes - 16)); }

// wgmma.

/// A matrix in 128-byte swizzled rows: groups of 8 rows are 1024 bytes apart, and panels `panel_bytes`.
TW_FUNCTION u64 matrix_descriptor(u32 address, u32 panel_bytes) {
  return (u64)(1u << 30 | 1024 >> 4) << 32 | (panel_bytes >> 4 << 16 | (address & 0x3ffff) >> 4);
}

TW_FUNCTION void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TW_FUNCTION void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
TW_FUNCTION void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving uses of accumulators across the instructions that fence them.
template <int kCount>
TW_FUNCTION void pin(float (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

/// sums = x * y, plus sums if `accumulate`, over 32 bytes of k. The host spells the instruction for the one
/// shape that the kernel uses.
template <int kCount>
TW_FUNCTION void multiply(float (&sums)[kCount], u64 x, u64 y, u32 accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; " TW_WGMMA " {" TW_WGMMA_REGISTERS
               "}, %0, %1, p, 1, 1" TW_WGMMA_TRANSPOSES "; }"
               : "+l"(x), "+l"(y), "+r"(accumulate), TW_WGMMA_OPERANDS(sums));
}

}  // namespace tilewright::hopper
