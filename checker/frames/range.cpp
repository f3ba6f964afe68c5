#include "checker/frames/range.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace stackcheck {
namespace {

uint64_t distance(int64_t a, int64_t b) {
  return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
}

// Moves the range into the 2^(8 * size) numbers from `first`, or gives all of them.
Range wrap(Range range, unsigned size, int64_t first) {
  const uint64_t mask = (uint64_t{1} << (8 * size)) - 1;
  const int64_t last = first + static_cast<int64_t>(mask);
  if (range.low >= first && range.high <= last) return range;
  const uint64_t position = (static_cast<uint64_t>(range.low) - first) & mask;
  if (!range.bounded() || range.span() > mask - position) return {first, last, 1};
  const int64_t low = first + static_cast<int64_t>(position);
  return {low, low + static_cast<int64_t>(range.span()), range.stride};
}

Range add(Range a, Range b) {
  if (!a.bounded() && !b.bounded()) return {};
  int64_t low = kNoLow;
  int64_t high = kNoHigh;
  if (a.low != kNoLow && b.low != kNoLow && __builtin_add_overflow(a.low, b.low, &low)) return {};
  if (a.high != kNoHigh && b.high != kNoHigh && __builtin_add_overflow(a.high, b.high, &high)) {
    return {};
  }
  return Range::between(low, high, std::gcd(a.stride, b.stride));
}

Range negate(Range a) {
  return Range::between(a.high == kNoHigh ? kNoLow : -a.high, a.low == kNoLow ? kNoHigh : -a.low,
                        a.stride);
}

Range multiply(Range a, int64_t factor) {
  if (factor == 0) return Range::of(0);
  if (factor == kNoLow) return {};
  if (factor < 0) return negate(multiply(a, -factor));
  int64_t low = 0;
  int64_t high = kNoHigh;
  uint64_t stride = 0;
  if (a.low == kNoLow || __builtin_mul_overflow(a.low, factor, &low) ||
      (a.high != kNoHigh && __builtin_mul_overflow(a.high, factor, &high)) ||
      __builtin_mul_overflow(uint64_t{a.stride}, factor, &stride)) {
    return {};
  }
  return Range::between(low, high, stride);
}

Range shiftRight(Range a, unsigned count) {
  const uint64_t stride = a.stride % (uint64_t{1} << count) == 0 ? uint64_t{a.stride} >> count : 1;
  return Range::between(a.low >> count, a.high >> count, a.bounded() ? stride : 1);
}

Range mask(Range a, int64_t bits) {
  if (bits == 0) return Range::of(0);
  const uint64_t step = uint64_t{1} << std::countr_zero(static_cast<uint64_t>(bits));
  if (a.bounded() && a.low >= 0) {
    const uint64_t possible = std::bit_ceil(static_cast<uint64_t>(a.high) + 1) - 1;
    const bool onlyRounds = ((static_cast<uint64_t>(bits) | (step - 1)) & possible) == possible;
    if (onlyRounds) {
      return Range::between(a.low & bits, a.high & bits, a.stride % step == 0 ? a.stride : step);
    }
    const auto most = static_cast<int64_t>(static_cast<uint64_t>(a.high) & -step);
    return Range::between(0, std::min(bits & static_cast<int64_t>(possible), most), step);
  }
  return bits > 0 ? Range::between(0, bits, step) : Range{};
}

// Or and Xor of numbers that aren't negative set no higher bit than either has.
Range combineBits(Range a, Range b) {
  if (!a.bounded() || !b.bounded() || a.low < 0 || b.low < 0) return {};
  const uint64_t all = std::bit_ceil(static_cast<uint64_t>(a.high | b.high) + 1) - 1;
  return Range::between(0, static_cast<int64_t>(all));
}

int64_t computeExactly(OpKind kind, int64_t a, int64_t b) {
  const auto left = static_cast<uint64_t>(a);
  const auto right = static_cast<uint64_t>(b);
  switch (kind) {
    case OpKind::Add:
      return static_cast<int64_t>(left + right);
    case OpKind::Subtract:
      return static_cast<int64_t>(left - right);
    case OpKind::Multiply:
      return static_cast<int64_t>(left * right);
    case OpKind::And:
      return a & b;
    case OpKind::Or:
      return a | b;
    default:
      return a ^ b;
  }
}

Range shift(OpKind kind, Range a, Range amount, unsigned size) {
  // Machines differ on what a count past the width does.
  if (!amount.exact() || amount.low < 0 || amount.low >= 8 * static_cast<int64_t>(size)) return {};
  const auto count = static_cast<unsigned>(amount.low);
  if (count == 0) return a;
  if (kind == OpKind::ShiftLeft) {
    return compute(OpKind::Multiply, a, Range::of(static_cast<int64_t>(uint64_t{1} << count)),
                   size);
  }
  if (kind == OpKind::ShiftRightSigned) return shiftRight(asSigned(a, size), count);
  a = asUnsigned(a, size);
  if (a.exact()) return Range::of(static_cast<int64_t>(static_cast<uint64_t>(a.low) >> count));
  if (a.low >= 0 && a.bounded()) return shiftRight(a, count);
  return Range::between(0, static_cast<int64_t>(~uint64_t{0} >> count));
}

Range divide(Range a, Range divisor) {
  if (!divisor.exact() || divisor.low <= 0 || a.low < 0 || !a.bounded()) return {};
  return Range::between(a.low / divisor.low, a.high / divisor.low);
}

// The members of `a` from `low` to `high`. A test that nothing passes leaves `a` as it is.
Range clip(Range a, int64_t low, int64_t high) {
  low = std::max(low, a.low);
  high = std::min(high, a.high);
  if (low > high || a.exact()) return a;
  if (a.stride > 1) {
    const uint64_t skip = (a.stride - distance(a.low, low) % a.stride) % a.stride;
    if (skip > distance(low, high)) return a;
    low += static_cast<int64_t>(skip);
    if (high != kNoHigh) high -= static_cast<int64_t>(distance(low, high) % a.stride);
  }
  return Range::between(low, high, a.stride);
}

Range narrowUnsigned(Range a, Condition condition, Range b, unsigned size) {
  a = asUnsigned(a, size);
  b = asUnsigned(b, size);
  if (b.low < 0 || !b.bounded()) return a;
  // A range with no upper end may have wrapped around, so its lower end proves nothing.
  const bool natural = a.low >= 0 && a.bounded();
  if (condition == Condition::Above) return natural ? clip(a, b.low + 1, kNoHigh) : a;
  if (condition == Condition::AboveOrEqual) return natural ? clip(a, b.low, kNoHigh) : a;
  const int64_t most = b.high - (condition == Condition::Below ? 1 : 0);
  return most < 0 ? a : clip(natural ? a : Range{}, 0, most);
}

}  // namespace

Range Range::between(int64_t low, int64_t high, uint64_t stride) {
  if (low == high) return of(low);
  const bool usable = low != kNoLow && stride != 0 && stride <= UINT32_MAX;
  return {low, high, usable ? static_cast<uint32_t>(stride) : 1};
}

Range hull(Range a, Range b) {
  const int64_t low = std::min(a.low, b.low);
  const int64_t high = std::max(a.high, b.high);
  if (a.stride == 1 || b.stride == 1) return {low, high, 1};
  return Range::between(low, high, std::gcd(distance(a.low, b.low), std::gcd(a.stride, b.stride)));
}

Range widen(Range a, Range b) {
  const Range both = hull(a, b);
  return Range::between(b.low < a.low ? kNoLow : both.low, b.high > a.high ? kNoHigh : both.high,
                        both.stride);
}

Range asUnsigned(Range range, unsigned size) { return size >= 8 ? range : wrap(range, size, 0); }

Range asSigned(Range range, unsigned size) {
  return size >= 8 ? range : wrap(range, size, -(int64_t{1} << (8 * size - 1)));
}

Range compute(OpKind kind, Range a, Range b, unsigned size) {
  switch (kind) {
    case OpKind::ShiftLeft:
    case OpKind::ShiftRight:
    case OpKind::ShiftRightSigned:
      return shift(kind, a, b, size);
    case OpKind::Divide:
      return divide(asUnsigned(a, size), asUnsigned(b, size));
    default:
      break;
  }
  if (a.exact() && b.exact()) return Range::of(computeExactly(kind, a.low, b.low));
  if (kind == OpKind::Add) return add(a, b);
  if (kind == OpKind::Subtract) return add(a, negate(b));
  if (a.exact()) std::swap(a, b);
  if (kind == OpKind::Multiply) return b.exact() ? multiply(a, b.low) : Range{};
  if (kind == OpKind::And) return b.exact() ? mask(a, b.low) : combineBits(a, b);
  return combineBits(a, b);
}

Range narrow(Range a, Condition condition, Range b, unsigned size) {
  switch (condition) {
    case Condition::Above:
    case Condition::AboveOrEqual:
    case Condition::Below:
    case Condition::BelowOrEqual:
      return narrowUnsigned(a, condition, b, size);
    default:
      break;
  }
  a = asSigned(a, size);
  b = asSigned(b, size);
  if (!b.bounded()) return a;
  switch (condition) {
    case Condition::Equal:
      return b.exact() ? b : a;
    case Condition::NotEqual:
      if (b.exact() && b.low == a.low) return clip(a, a.low + 1, kNoHigh);
      return b.exact() && b.low == a.high ? clip(a, kNoLow, a.high - 1) : a;
    case Condition::Less:
      return clip(a, kNoLow, b.high - 1);
    case Condition::LessOrEqual:
      return clip(a, kNoLow, b.high);
    case Condition::Greater:
      return clip(a, b.low + 1, kNoHigh);
    case Condition::GreaterOrEqual:
      return clip(a, b.low, kNoHigh);
    default:
      return a;
  }
}

std::optional<bool> holds(int64_t a, Condition condition, int64_t b, unsigned size) {
  a = asSigned(Range::of(a), size).low;
  b = asSigned(Range::of(b), size).low;
  switch (condition) {
    case Condition::Equal:
      return a == b;
    case Condition::AboveOrEqual:
      return static_cast<uint64_t>(a) >= static_cast<uint64_t>(b);
    case Condition::Above:
      return static_cast<uint64_t>(a) > static_cast<uint64_t>(b);
    case Condition::GreaterOrEqual:
      return a >= b;
    case Condition::Greater:
      return a > b;
    default:
      if (swapped(condition) == Condition::Unknown) return std::nullopt;
      return !*holds(a, negated(condition), b, size);
  }
}

Condition swapped(Condition condition) {
  using enum Condition;
  for (const auto& [one, other] : {std::pair{Above, Below},
                                   {AboveOrEqual, BelowOrEqual},
                                   {Greater, Less},
                                   {GreaterOrEqual, LessOrEqual}}) {
    if (condition == one) return other;
    if (condition == other) return one;
  }
  return condition == Equal || condition == NotEqual ? condition : Unknown;
}

}  // namespace stackcheck
