// Strided ranges of integers, and arithmetic on them that gives up rather than wrap.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "checker/isa/op.h"

namespace stackcheck {

inline constexpr int64_t kNoLow = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kNoHigh = std::numeric_limits<int64_t>::max();

// low, low + stride, ... up to high. The stride is 0 for one number, and 1 if there is no low end.
struct Range {
  int64_t low = kNoLow;
  int64_t high = kNoHigh;
  uint32_t stride = 1;

  static Range of(int64_t number) { return {number, number, 0}; }
  static Range between(int64_t low, int64_t high, uint64_t stride = 1);

  bool exact() const { return stride == 0; }
  bool bounded() const { return low != kNoLow && high != kNoHigh; }
  // The distance between the ends of a bounded range.
  uint64_t span() const { return static_cast<uint64_t>(high) - static_cast<uint64_t>(low); }
  bool contains(int64_t number) const { return low <= number && number <= high; }
  bool operator==(const Range&) const = default;
};

Range hull(Range a, Range b);
// The hull, with each end that `b` moves pushed to infinity.
Range widen(Range a, Range b);

// What the low `size` bytes of a number in the range can be.
Range asUnsigned(Range range, unsigned size);
Range asSigned(Range range, unsigned size);

// `kind` is one of the arithmetic ops. The result is right modulo 2^(8 * size).
Range compute(OpKind kind, Range a, Range b, unsigned size);

// What is left of `a` where `a condition b` holds, comparing the low `size` bytes.
Range narrow(Range a, Condition condition, Range b, unsigned size);

// Whether `a condition b` holds, unless that depends on more than their order.
std::optional<bool> holds(int64_t a, Condition condition, int64_t b, unsigned size);

inline Condition negated(Condition condition) {
  if (condition >= Condition::Always) return Condition::Unknown;
  return static_cast<Condition>(static_cast<uint8_t>(condition) ^ 1);
}

// The condition on b and a that holds when this one holds on a and b.
Condition swapped(Condition condition);

}  // namespace stackcheck
