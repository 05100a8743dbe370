#pragma once

// What the host and the kernels must agree on. Both compile this file.
//
// A kernel multiplies two operands: X, which gives wgmma its 64 rows, and Y, which gives it its N columns.
// X is A in a persistent kernel. In a skinny one it is B, so that m can be as small as 8.
// A *line* is a row of A or a column of B.
//
// Unaligned rows start at the same place within 16 bytes again every 2, 4 or 8 rows: those are in one
// *phase*. If a tile takes its lines from one phase, TMA can move them from the aligned address before each.
// The tile then starts a few elements before 0, which are its *lead*: along k for an unaligned A or B, and
// along n for D.

#ifdef __CUDACC__
#define TW_CONSTEXPR __device__ constexpr
#else
#define TW_CONSTEXPR constexpr
#endif

namespace tilewright::hopper {

constexpr int kRowBytes = 128;      // Of a row of shared memory: the span of the swizzle.
constexpr int kBlockLines = 64;     // Of X, a wgmma.
constexpr int kPanelLines = 64;     // Of a 16-bit operand whose lines are adjacent in memory, a row.
constexpr int kGroupThreads = 128;  // A warpgroup.
constexpr int kUnitBytes = 512;     // A warp's 16 x 8 accumulators.
constexpr int kSumWarps = 4;        // Of a block that adds up slices.
constexpr int kBarrierBytes = 512;
constexpr int kSinkBytes = 128;
constexpr int kMaxStages = 24;
constexpr int kOperandSlots = 16;
constexpr int kMaxPhases = 8;

// A kernel declares only the tensor maps that it has, since a launch copies all its parameters.
#ifndef TW_MAPS
#define TW_MAPS (2 * kMaxPhases + 1)
#endif

TW_CONSTEXPR int parts(int value, int part) { return (value + part - 1) / part; }
TW_CONSTEXPR int smaller(int x, int y) { return x < y ? x : y; }
TW_CONSTEXPR int larger(int x, int y) { return x > y ? x : y; }

/// One operand's share of a tile, over 128 bytes of k: panels of swizzled 128-byte rows.
struct OperandTile {
  int lines;        // A half.
  int halves;       // 2 for B under gate and up.
  bool k_major;     // k is adjacent in memory, so a row is a line. Otherwise a row is one k of 64 lines.
  bool by_threads;  // It is not aligned for TMA, so the producer's threads copy it.
  int phases;       // A tile's lines are this many apart.
  int sharers;      // Blocks of the cluster that need it. Each loads its part of every panel for all of them.
  int instructions;  // That a run takes, of 32 bytes each: 4, or fewer if all of k is shorter.

  /// From a tile's first line to the next tile's, in one phase.
  TW_CONSTEXPR int span() const { return lines * phases; }
  TW_CONSTEXPR int panels_a_half() const { return k_major ? 1 : parts(lines, kPanelLines); }
  TW_CONSTEXPR int panels() const { return halves * panels_a_half(); }
  TW_CONSTEXPR int panel_rows() const { return k_major ? lines : 16 * instructions; }
  TW_CONSTEXPR int box_rows() const { return panel_rows() / sharers; }
  TW_CONSTEXPR int panel_bytes() const { return panel_rows() * kRowBytes; }
  /// From one 64 lines to the next.
  TW_CONSTEXPR int block_bytes() const { return k_major ? kBlockLines * kRowBytes : panel_bytes(); }
  TW_CONSTEXPR int bytes() const { return panels() * panel_bytes(); }
};

/// All that is compiled into a kernel, but for the types and the epilogue.
struct Blueprint {
  bool persistent;  // Otherwise skinny: a cluster takes one patch and splits its k.
  bool pingpong;    // Consumers take turns at whole tiles. Otherwise they share each tile's lines of X.
  OperandTile x, y;
  int input_bytes, output_bytes;  // An element.
  int consumers;                  // Warpgroups.
  int stages;
  int depth;              // 128-byte runs of k, a stage.
  int splits;             // Blocks of a cluster that share a tile's k.
  bool sliced;            // Several clusters share a tile's k, and a second kernel sums their results.
  bool promotes;          // Sums move from the FP8 accumulator into f32 after each run of k.
  bool wide_store;        // D is aligned for wide stores: by TMA if persistent, else of four 16-bit elements.
  bool ragged_rows;       // D's rows start or end inside 16 bytes.
  bool k_leads, n_leads;  // Tiles have a lead along that axis.
  int resident;           // Blocks that must fit on an SM.

  TW_CONSTEXPR bool swapped() const { return !persistent; }
  TW_CONSTEXPR int run_k() const { return kRowBytes / input_bytes; }
  TW_CONSTEXPR int step_k() const { return depth * run_k(); }
  TW_CONSTEXPR int phases() const { return x.phases * y.phases; }
  TW_CONSTEXPR int most_k_lead() const { return k_leads ? 16 / input_bytes - 1 : 0; }
  TW_CONSTEXPR int most_n_lead() const { return n_leads ? 16 / output_bytes - 1 : 0; }
  TW_CONSTEXPR int d_maps() const { return persistent && wide_store ? x.phases : 0; }
  TW_CONSTEXPR int products() const { return x.halves * y.halves; }
  TW_CONSTEXPR int instruction_n() const { return y.lines * y.halves; }
  TW_CONSTEXPR int consumers_a_tile() const { return pingpong ? 1 : consumers; }
  /// Of 64 lines of X, a consumer and half.
  TW_CONSTEXPR int blocks() const { return parts(x.lines, kBlockLines * consumers_a_tile()); }
  /// Registers a thread.
  TW_CONSTEXPR int accumulators() const {
    return (blocks() * x.halves + (promotes ? 1 : 0)) * instruction_n() / 2;
  }
  /// A cluster takes a patch of tiles: `y.sharers` along X by `x.sharers` along Y.
  TW_CONSTEXPR int patch_tiles() const { return x.sharers * y.sharers; }
  TW_CONSTEXPR int cluster() const { return splits * patch_tiles(); }
  TW_CONSTEXPR bool loads_by_threads() const { return x.by_threads || y.by_threads; }
  /// The producer hands registers to the consumers, which takes a whole warpgroup.
  TW_CONSTEXPR bool moves_registers() const { return persistent && consumers == 2 && resident == 1; }
  TW_CONSTEXPR int producer_registers() const { return loads_by_threads() ? 120 : 40; }
  TW_CONSTEXPR int consumer_registers() const { return (504 - producer_registers()) / 2; }
  TW_CONSTEXPR int producer_threads() const {
    return loads_by_threads() || moves_registers() ? kGroupThreads : 32;
  }
  TW_CONSTEXPR int threads() const { return consumers * kGroupThreads + producer_threads(); }

  // Shared memory: the ring of stages, then the epilogue's buffer, then the barriers and the
  // sink.

  TW_CONSTEXPR int run_bytes() const { return x.bytes() + y.bytes(); }
  TW_CONSTEXPR int stage_bytes() const { return depth * run_bytes(); }
  TW_CONSTEXPR int ring_bytes() const { return stages * stage_bytes(); }

  /// The epilogue takes this many groups of 8 lines of Y at a time: a power of two, and few enough to leave
  /// registers for their operands. A block's last chunk may have fewer.
  TW_CONSTEXPR int chunk_groups() const {
    const int held = blocks() * x.halves * instruction_n() / 2;
    int groups = smaller((held > 160 || !persistent ? 4 : 8) / products(), kRowBytes / 8 / output_bytes);
    while (groups > y.lines / 8) groups /= 2;
    return groups;
  }
  /// Persistent: a warp stores D in chunks of 16 rows this wide, from two buffers in turn.
  TW_CONSTEXPR int chunk_row_bytes() const { return chunk_groups() * 8 * output_bytes; }
  TW_CONSTEXPR int staging_bytes() const { return consumers * 4 * 2 * 16 * chunk_row_bytes(); }

  /// Skinny: a tile's units are dealt to the cluster's blocks, which receive every block's partial sums.
  TW_CONSTEXPR int units() const { return parts(x.lines, 16) * (y.lines / 8); }
  TW_CONSTEXPR int inbox_bytes() const {
    return splits > 1 ? parts(units(), splits) * splits * products() * kUnitBytes : 0;
  }
  /// A large inbox lies over the ring, which costs one more barrier across the cluster.
  TW_CONSTEXPR bool inbox_in_ring() const { return inbox_bytes() > 16 * 1024; }

  TW_CONSTEXPR int buffer_offset() const { return inbox_in_ring() ? 0 : ring_bytes(); }
  TW_CONSTEXPR int barrier_offset() const {
    // wgmma reads 64 lines of X even when the tile has fewer. The extra results are dropped.
    const int overread =
        x.k_major ? (blocks() * consumers_a_tile() * kBlockLines - x.lines) * kRowBytes - y.bytes() : 0;
    return larger(ring_bytes() + larger(overread, 0),
                  buffer_offset() + (persistent ? staging_bytes() : inbox_bytes()));
  }
  TW_CONSTEXPR int shared_bytes() const { return barrier_offset() + kBarrierBytes + kSinkBytes; }
};

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

/// A number with the constants that turn division by it into a multiplication and a shift.
struct Divisor {
  unsigned value, multiplier, shift;
};

/// Where an operand is in global memory.
struct OperandSource {
  const unsigned char* address;
  long long row_bytes;    // The leading dimension.
  long long batch_bytes;  // 0 broadcasts.
  int lines;              // A half.
  Divisor patches;        // Along its lines.
  int streamed;           // Each element is loaded once, so it need not stay in L2.
};

union OperandSlot {
  const unsigned char* array;
  float scalar;
};

struct Parameters {
  OperandSource x, y;
  unsigned char* d;
  unsigned ldd;  // Elements.
  long long stride_d;
  void* partials;  // Of the slices.
  int k;
  int steps;    // Of k, a tile.
  int patches;  // Over the whole batch.
  int slices;
  Divisor shares;  // Skinny: blocks a tile.
  // Persistent: a group is the patches along X that are walked before moving along Y.
  Divisor group, last_group, patches_a_group, patches_a_batch;
  int prefetch_runs;  // Of k, fetched into L2 while the previous kernel still runs.
  OperandSlot operands[kOperandSlots];
  TensorMap maps[TW_MAPS];  // One a phase: of X, of Y, and of D if TMA stores it.
};

}  // namespace tilewright::hopper
