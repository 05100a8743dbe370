#pragma once

// Where one operand's part of a block's work lies in global memory.

#include "hopper/ring.cuh"

namespace tilewright::hopper {

constexpr int kElementBytes = kPlan.input_bytes;

template <bool kIsX>
class Operand {
 public:
  static constexpr OperandTile kTile = kIsX ? kPlan.x : kPlan.y;
  static constexpr bool kByThreads = kTile.by_threads;
  static constexpr int kPanels = kTile.panels(), kPanelBytes = kTile.panel_bytes(),
                       kBoxRows = kTile.box_rows();
  static constexpr int kOffset = kIsX ? 0 : kPlan.x.bytes();  // In a run.

  __device__ Operand(const Parameters& p, const Work& work)
      : source_(kIsX ? p.x : p.y),
        line_(kIsX ? work.x : work.y),
        batch_(source_.batch_bytes != 0 ? work.batch : 0),
        k_(p.k),
        lead_(work.k_lead_bytes(p) / kElementBytes),
        map_(p.maps[(kIsX ? 0 : kXPhases) + (u32)line_ % kSpacing]) {}

  /// The part of a panel that this block loads.
  __device__ Box box_of(int run, int panel) const {
    const int line = line_ + panel / kPanelsAHalf * source_.lines + panel % kPanelsAHalf * kPanelLines;
    const int first_row = part() * kBoxRows * kSpacing, k = run * kRunK - lead_;
    return kKMajor ? Box{k, line + first_row, batch_} : Box{line, k + first_row, batch_};
  }

  __device__ const TensorMap& map() const { return map_; }

  /// A phase's map holds only its own lines, each from the aligned address before it.
  __device__ Box in_map(Box box) const {
    return kSpacing > 1 ? Box{box.column + lead_, (int)((u32)box.row / kSpacing), box.batch} : box;
  }

  /// The box, moved past any lead.
  static __device__ Box from_zero(Box box) {
    return kPhases > 1 ? Box{max(box.column, 0), max(box.row, 0), box.batch} : box;
  }

  /// Among the blocks that share the operand.
  static __device__ int part() { return kIsX ? Seat::own().y : Seat::own().x; }

  __device__ const u8* address_of(Box box, int row) const {
    return source_.address + box.batch * source_.batch_bytes +
           ((i64)box.row + row * kSpacing) * source_.row_bytes + (i64)box.column * kElementBytes;
  }

  /// Of each of the box's rows, up to the end of the matrix.
  __device__ int valid_bytes(Box box) const {
    return min((kKMajor ? k_ : kHalves * source_.lines) - box.column, kRunK) * kElementBytes;
  }

  /// Those of the box up to the end of the matrix, if they have any valid bytes.
  __device__ int valid_rows(Box box) const {
    const int rows = parts((kKMajor ? kHalves * source_.lines : k_) - box.row, kSpacing);
    return valid_bytes(box) > 0 ? min(rows, kBoxRows) : 0;
  }

 private:
  static constexpr bool kKMajor = kTile.k_major;
  static constexpr int kHalves = kTile.halves, kPanelsAHalf = kTile.panels_a_half();
  static constexpr int kSpacing = kTile.phases;  // Of a box's rows.
  static constexpr int kRunK = kPlan.run_k();

  const OperandSource& source_;
  int line_, batch_, k_;
  int lead_;  // Elements.
  const TensorMap& map_;
};

}  // namespace tilewright::hopper
