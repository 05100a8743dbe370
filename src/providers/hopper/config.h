#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/target.h"
#include "hopper/blueprint.h"

namespace tilewright::hopper {

inline constexpr std::string_view kNamePrefix = "hopper_";

inline constexpr int kMaxSlices = 256;

enum class Schedule : std::uint8_t { skinny, cooperative, pingpong };

/// The choices that tuning makes. All else about a kernel follows from these and the problem.
struct Config {
  Schedule schedule = Schedule::skinny;
  int m = 0, n = 0;   // The tile of D.
  int consumers = 1;  // Warpgroups.
  int depth = 1;      // 128-byte runs of k, a stage.
  int stages = 0;
  int resident = 1;   // Blocks that must fit on an SM.
  int split = 1;      // Skinny: blocks of a cluster that share a tile's k.
  int slices = 1;     // Skinny: clusters that share a tile's k.
  int cluster_m = 1;  // Tiles of a cluster along m, which share B by multicast.
  int cluster_n = 1;  // Tiles of a cluster along n, which share A.
  int phases_m = 1;   // A tile's rows are this many apart, so that TMA can move an unaligned A or D.
  int phases_n = 1;   // Skinny: the same for B's columns.
  // The rest are set at launch, so they need no compile of their own.
  int group = 1;     // Persistent: clusters' patches along m that are walked before moving along n.
  int prefetch = 0;  // Runs of k that a block fetches into L2 while the previous kernel runs.

  /// Such as `hopper_skinny_m16_n64_stages6_split4`. Fields at their defaults are left out.
  std::string name() const;
  static std::optional<Config> parse(std::string_view name);

  bool operator==(const Config&) const = default;
};

/// Whether these kernels take the problem's types and size.
bool supports(const Spec& spec);

/// The blueprint of a config, which may be one that cannot run.
Blueprint blueprint_of(const Spec& spec, const Config& config);
/// Why the config cannot run a supported problem; empty if it can.
std::string_view objection(const Spec& spec, const Config& config, const Target& target);

/// The grid of one launch.
struct Tiling {
  std::int64_t x_patches, y_patches;  // A patch is the tiles of one cluster.
  std::int64_t patches;               // Over the whole batch.
  std::int64_t steps;                 // Of k, a tile.

  Tiling(const GemmSpec& gemm, const Blueprint& plan, std::int64_t size);
};

/// How a config divides its problem's work, at the problem's own size.
struct Grid {
  std::int64_t blocks;  // Or a persistent kernel's tiles.
  std::int64_t steps;   // Of k, a block.

  Grid(const Spec& spec, const Config& config);
};

/// The phases that a config may have other than 1, which TMA needs for an unaligned A or else D, and for B.
int phases_along_m(const Spec& spec);
int phases_along_n(const Spec& spec);

inline int usable_sms(const GemmSpec& gemm, const Target& target) {
  return target.sm_count - gemm.reserve_sms;
}
/// The dynamic shared memory that each of `resident` blocks on an SM can have.
std::int64_t shared_budget(const Target& target, int resident);
/// How many blocks fit on `sms` at once, in clusters.
int resident_blocks(int sms, int cluster, int resident);

}  // namespace tilewright::hopper
