#pragma once

#include <array>
#include <vector>

#include "checker/frames/value.h"

namespace stackcheck {

struct Slot {
  int64_t offset = 0;
  Value value;
  uint8_t size = 0;
  // A store through a pointer, or by a callee, may have changed it since.
  bool doubtful = false;
  // It holds the return address or a register saved for the caller, which no pointer reaches.
  bool saved = false;
};

// Vector lanes are kept as slots at offsets that no stack has.
inline constexpr int64_t kLaneOffset = int64_t{1} << 60;

// The machine at one instruction.
struct State {
  std::array<Value, kRegisterCount> registers;
  // Sorted by offset, and never overlapping.
  std::vector<Slot> slots;
  // An address inside the frame has gone where the interpreter can't follow it.
  bool escaped = false;
  // Every way here fails a comparison of constants. Such a path is followed all the same, so that a
  // constant which is patched after the link hides no call.
  bool impossible = false;

  const Slot* slotAt(int64_t offset) const;
  // Replaces whatever the slot overlaps, and says whether that cut through another slot.
  bool write(const Slot& slot);
  bool overlaps(int64_t offset, unsigned size) const;
  void doubtSlots(int64_t begin = kNoLow, int64_t end = kLaneOffset);
  void dropSlots(int64_t begin, int64_t end);
  // Copies all but the registers that the machine doesn't have.
  void assign(const State& other, unsigned registerCount);
};

}  // namespace stackcheck
