// What the interpreter knows of one register or stack slot.
#pragma once

#include <algorithm>

#include "checker/frames/range.h"
#include "checker/model/units.h"

namespace stackcheck {

// Names the result of one op, or of one merge of paths. A copy keeps the name, so equal names mean
// equal values. Ids below kFirstTemporary name what each register held on entry.
using ValueId = uint32_t;
// The return address, where a call pushes it.
inline constexpr ValueId kPushedReturnId = kFirstTemporary;
inline constexpr ValueId kNoId = kPushedReturnId + 1;
inline constexpr ValueId kFirstDefinedId = kNoId + 1;

// The largest number that one Arm instruction can make.
inline constexpr int64_t kLargestImmediate = 0xffff;

struct Value {
  enum Flag : uint8_t {
    // The range counts from the function's first stack pointer.
    kStack = 1,
    // A stack address after realignment or a variable allocation, placed where the worst case puts
    // it.
    kInexact = 2,
    // Remembered across something that may have changed it. Good only for what a compiler alone
    // would have put there: a saved stack pointer, or the base of a jump table.
    kDoubtful = 4,
    // A comparison has bounded it.
    kChecked = 8,
    // Only its low four bytes are those of other values with this id.
    kTruncated = 16,
  };

  int64_t low = kNoLow;
  int64_t high = kNoHigh;
  ValueId id = kNoId;
  uint16_t stride = 1;
  uint8_t flags = 0;
  // The range describes this many low bytes.
  uint8_t width = 8;

  static Value unknown(ValueId id = kNoId) { return {.id = id}; }
  static Value constant(int64_t number) { return {number, number, kNoId, 0}; }
  static Value of(Range range, ValueId id, uint8_t flags = 0) {
    // A power of two that divides a long stride is a stride too.
    const uint32_t stride = range.stride <= UINT16_MAX
                                ? range.stride
                                : std::min(range.stride & -range.stride, 1U << 15);
    return {range.low, range.high, id, static_cast<uint16_t>(stride), flags};
  }

  bool has(Flag flag) const { return (flags & flag) != 0; }
  Range range() const { return {low, high, stride}; }
  // Wraps around, as an address does.
  int64_t lowPlus(int64_t offset) const {
    return static_cast<int64_t>(static_cast<uint64_t>(low) + offset);
  }
  bool isStack() const { return has(kStack); }
  bool isConstant() const {
    return stride == 0 && width == 8 && (flags & (kStack | kDoubtful)) == 0;
  }
  bool isStackSlot() const { return stride == 0 && (flags & (kStack | kDoubtful)) == kStack; }
  // What is certain of its low `size` bytes as a number.
  Range number(unsigned size) const {
    return width < size || (flags & (kStack | kDoubtful)) != 0 ? Range{} : range();
  }
  bool operator==(const Value&) const = default;
};

// Stack offsets leave room for what can't be measured. An allocation of unknown size counts as
// kAllocationGap and another stack starts at a multiple of kRegionGap, so the slots on either side
// never meet, and the known depth is what remains.
inline constexpr int64_t kAllocationGap = int64_t{1} << 40;
inline constexpr int64_t kRegionGap = int64_t{1} << 52;

// Probes go down by at least this much. A shorter step is more likely through a buffer.
inline constexpr Bytes kShortestProbe = 256;

enum class Region : uint8_t {
  Own,      // the caller's stack
  Fresh,    // set to a fixed address
  Foreign,  // set to something else
};

struct StackPlace {
  Region region = Region::Own;
  int64_t allocations = 0;
  Bytes depth = 0;

  static StackPlace at(int64_t offset) {
    if (offset > -kAllocationGap / 2) return {Region::Own, 0, -offset};
    const int64_t region = (kRegionGap / 2 - offset) / kRegionGap;
    offset += region * kRegionGap;
    const int64_t allocations = (kAllocationGap / 2 - offset) / kAllocationGap;
    return {static_cast<Region>(region), allocations, -offset - allocations * kAllocationGap};
  }
  int64_t offset() const {
    return -static_cast<int64_t>(region) * kRegionGap - allocations * kAllocationGap - depth;
  }
};

}  // namespace stackcheck
