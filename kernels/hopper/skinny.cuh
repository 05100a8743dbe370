// For outputs too small to fill the GPU with tiles: a cluster takes one tile (or patch), each block sums a
// share of k, and the shares are added in rank order through distributed shared memory. So results repeat
// exactly.

#include "hopper/epilogue.cuh"
#include "hopper/producer.cuh"

namespace tilewright::hopper {

constexpr int kSplits = kPlan.splits;
constexpr int kUnits = kPlan.units();

/// The steps of k are dealt evenly to a tile's blocks, of which this is `share`.
TW_FUNCTION Work work_of(const Parameters& p, u32 patch, Seat seat, u32 share) {
  const auto [rest, y] = divide(patch, p.y.patches);
  const auto [batch, x] = divide(rest, p.x.patches);
  const auto [each, extra] = divide(p.steps, p.shares);
  return Work::in_patch(seat, batch, x, y, share * each + min(share, extra), each + (share < extra));
}

TW_FUNCTION Position position_of(const Work& work, u32 unit) {
  return Position::in_unit(work.batch, work.x + unit / kColumnGroups * 16 * kXPhases,
                           work.y + unit % kColumnGroups * 8 * kYPhases);
}

/// A unit is 8 rows of D by 16 columns, held transposed. Where it can, the warp rearranges it so that each
/// lane stores four adjacent elements and each row is one whole sector.
TW_FUNCTION void store_unit(const Parameters& p, const Work& work, u32 unit, const Outputs& outputs) {
  const int end_column = min(work.x + kXSpan, columns_of_d(p)), end_row = min(work.y + kYSpan, rows_of_d(p));
  if constexpr (kPlan.wide_store) {
    const u32 left = transposed(outputs.pairs[0]), right = transposed(outputs.pairs[1]);
    const u32 lane = lane_index(), odd = lane % 2;
    const u32 received = __shfl_xor_sync(~0u, odd ? left : right, 1);
    const u32 row = (unit % kColumnGroups * 8 + lane / 4) * kYPhases,
              column = unit / kColumnGroups * 16 + odd * 8 + (lane & 2) * 2;
    u16* corner = (u16*)p.d + index_in_d(p, {work.batch, work.y, work.x});
    store_if((int)row < end_row - work.y && (int)column < end_column - work.x,
             corner + ((u64)row * p.ldd + column), uint2{odd ? received : left, odd ? right : received});
  } else {
    using Element = Word<kOutputBytes>;
    const Position first = position_of(work, unit);
    Element* address = (Element*)p.d + index_in_d(p, first);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first.of_value(i).row >= end_row || first.of_value(i).column >= end_column) continue;
      address[i % 2 * kYPhases * (i64)p.ldd + i / 2 * 8 * kXPhases] =
          (Element)(outputs.pairs[i / 2] >> (i % 2 * 8 * kOutputBytes));
    }
  }
}

/// This thread's fragment of a unit, among one slice's results in the workspace.
TW_FUNCTION Fragment* partial_of(const Parameters& p, u32 tile, int unit, u32 slice) {
  return (Fragment*)p.partials + (((u64)tile * kUnits + unit) * p.slices + slice) * 32 + lane_index();
}

/// Adds, in order, fragments that are a warp's worth apart.
TW_FUNCTION Fragment sum_of(const Fragment* fragments, int count) {
  Fragment total = fragments[0];
#pragma unroll 8
  for (int i = 1; i < count; ++i) {
    const Fragment next = fragments[32 * i];
#pragma unroll
    for (int j = 0; j < 4 * kProducts; ++j) total.values[j / 4][j % 4] += next.values[j / 4][j % 4];
  }
  return total;
}

/// Finishes the units `unit_at(i)`, summed by `fragment_at(i)`, that are below kUnits. All operands are
/// loaded before the first store, since D may be one of them and the compiler cannot reorder that.
template <int kCount, class UnitAt, class FragmentAt>
TW_FUNCTION void finish_units(const Parameters& p, const Work& work, UnitAt unit_at, FragmentAt fragment_at) {
  if constexpr (kPlan.sliced) {
    const auto [patch, share] = divide(blockIdx.x / kPatchTiles, p.shares);
    const u32 tile = patch * kPatchTiles + blockIdx.x % kPatchTiles;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (unit_at(i) < kUnits) *partial_of(p, tile, unit_at(i), share / kSplits) = fragment_at(i);
    }
  } else {
    Outputs outputs[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) outputs[i] = evaluate(p, position_of(work, unit_at(i)), fragment_at(i));
#pragma unroll
    for (int i = 0; i < kCount; ++i) store_unit(p, work, unit_at(i), outputs[i]);
  }
}

TW_FUNCTION int first_unit(const Consumer& consumer, int block) {
  return consumer.first_line(block) / 16 * kColumnGroups;
}

TW_FUNCTION void finish_from_registers(const Parameters& p, const Work& work, const Consumer& consumer) {
#pragma unroll 1
  for (u32 chunk = 0; chunk < kBlocks * kChunksABlock; ++chunk) {
    const int first = first_unit(consumer, chunk / kChunksABlock),
              first_group = chunk % kChunksABlock * kChunkGroups;
    if (first >= kUnits) return;
    const auto unit_at = [&](int i) {
      return kColumnGroups % kChunkGroups == 0 || first_group + i < kColumnGroups ? first + first_group + i
                                                                                  : kUnits;
    };
    Fragment fragments[kChunkGroups];
    consumer.take(chunk, fragments);
    finish_units<kChunkGroups>(p, work, unit_at, [&](int i) { return fragments[i]; });
  }
}

/// Inboxes that lie over the rings must wait until every block has finished reading its own.
TW_FUNCTION void await_rings_unused() {
  if constexpr (kPlan.inbox_in_ring()) {
    arrive_at_cluster();
    wait_for_cluster();
  }
}

/// Unit u belongs to block u % kSplits, whose inbox holds (its units, kSplits, 32 lanes) fragments.
TW_FUNCTION void finish_across_cluster(const Parameters& p, const Work& work, const Consumer& consumer) {
  constexpr int kInboxOffset = kPlan.buffer_offset();
  const Seat seat = Seat::own();
  const int rank = seat.split, owned = parts(kUnits - rank, kSplits);
  const Fragment* inbox = (const Fragment*)(shared_memory + kInboxOffset) + lane_index();
  if (threadIdx.x == 0) arrive_expecting(spare_barrier(0), owned * kSplits * kProducts * kUnitBytes);
#pragma unroll
  for (int i = 0; i < kBlocks * kColumnGroups; ++i) {
    const u32 unit = first_unit(consumer, i / kColumnGroups) + i % kColumnGroups, owner = unit % kSplits;
    if (unit >= kUnits) continue;
    const Fragment fragment = consumer.fragment(i / kColumnGroups, i % kColumnGroups);
    const u32 receiver = Seat{seat.x, seat.y, owner}.rank();
    const u32 slot = in_block(shared_address(inbox + (unit - owner + rank) * 32), receiver);
#pragma unroll
    for (int half = 0; half < kProducts; ++half)
      send(slot + 16 * half, in_block(spare_barrier(0), receiver), fragment.values[half]);
  }
  wait_for_cluster_data(spare_barrier(0), 0);
  constexpr int kBatch = smaller(parts(parts(kUnits, kSplits), kConsumerWarps), 4);
#pragma unroll 1
  for (int first = warp_index(); first < owned; first += kBatch * kConsumerWarps) {
    finish_units<kBatch>(
        p, work, [&](int i) { return (first + i * kConsumerWarps) * kSplits + rank; },
        [&](int i) {
          return sum_of(inbox + min(first + i * kConsumerWarps, owned - 1) * kSplits * 32, kSplits);
        });
  }
}

extern "C" __global__ __launch_bounds__(kPlan.threads(),
                                        kPlan.resident) void gemm(const __grid_constant__ Parameters p) {
  const auto [patch, share] = divide(blockIdx.x / kPatchTiles, p.shares);
  const Work work = work_of(p, patch, Seat::own(), share);
  Producer::prefetch_maps(p, work);
  begin_setup(1);
  if (warp_index() >= kConsumerWarps) {
    Producer producer(p);
    await_setup_as_producer();
    if (producer.has_work()) {
      tw_wait_for_previous();
      producer.feed(work);
      producer.finish();
    }
    end_setup_as_producer();
    await_rings_unused();
  } else {
    prefetch_start(p, work);
    await_setup();
    tw_wait_for_previous();
    if constexpr (!kPlan.sliced) {
      warm_tile<Extent::vector>(p, work);
      warm_tile<Extent::matrix>(p, work);
    }
    Consumer consumer;
    consumer.accumulate(p, work, [] {});
    wait_for_warming();
    await_rings_unused();
    if constexpr (kSplits > 1) {
      finish_across_cluster(p, work, consumer);
    } else {
      finish_from_registers(p, work, consumer);
    }
  }
}

#ifdef TW_SLICED
/// A warp finishes one unit.
extern "C" __global__ __launch_bounds__(32 *
                                        kSumWarps) void sum_slices(const __grid_constant__ Parameters p) {
  const u32 index = blockIdx.x * kSumWarps + warp_index(), tile = index / kUnits, unit = index % kUnits;
  if (tile >= p.patches * kPatchTiles) return;
  const Work work = work_of(p, tile / kPatchTiles, Seat::of(tile % kPatchTiles), 0);
  tw_let_next_start();
  tw_wait_for_previous();
  store_unit(p, work, unit,
             evaluate(p, position_of(work, unit), sum_of(partial_of(p, tile, unit, 0), p.slices)));
}
#endif

}  // namespace tilewright::hopper
