// The executor's comparisons of stack addresses.
//
// A probe loop moves SP, or another register, down a page at a time until it meets a limit. It is
// followed turn by turn, so its test must be decided.

#include "checker/frames/executor.h"

namespace stackcheck {
namespace {

// What is left of the moving address where the condition holds of it and the limit, if anything.
std::optional<Range> whereHolds(Range moving, Condition condition, Range limit) {
  int64_t lowest = moving.low;
  switch (condition) {
    case Condition::Equal:
      if (moving.low > limit.high) return std::nullopt;
      return Range::between(std::max(moving.low, limit.low), limit.high,
                            std::max(limit.stride, 1U));
    case Condition::NotEqual:
      if (moving.low == limit.low) ++lowest;
      break;
    case Condition::Above:
    case Condition::Greater:
      lowest = limit.low + 1;
      break;
    case Condition::AboveOrEqual:
    case Condition::GreaterOrEqual:
      lowest = limit.low;
      break;
    default:
      break;
  }
  if (moving.high < lowest) return std::nullopt;
  return narrow(moving, Condition::GreaterOrEqual, Range::of(lowest), 8);
}

}  // namespace

std::optional<Executor::Probe> Executor::comparedProbe() const {
  if (!path_.comparison) return std::nullopt;
  const auto& [a, b, size] = *path_.comparison;
  const Value& top = state_.registers[abi_.stackPointer];
  // Only a compiler spills the limit of SP itself.
  const auto isKnown = [&](const Value& value) {
    return value.isStack() && value.range().bounded() &&
           (!value.has(Value::kDoubtful) || a == top || b == top);
  };
  if (!isKnown(a) || !isKnown(b)) return std::nullopt;
  const bool limitFirst = a != top && (b == top || b.high > a.high);
  const Probe probe{limitFirst ? b : a, limitFirst ? a : b, limitFirst};
  const bool below = probe.limit.low <= top.low - abi_.redZone - kShortestProbe;
  return probe.moving == top || below ? std::optional(probe) : std::nullopt;
}

bool Executor::testsProbe() const { return comparedProbe().has_value(); }

bool Executor::assumeOfStack(Condition condition, State& state) {
  // For an allocation of less than a page, GCC leaves in a loop that probes from SP down to SP.
  const auto& [a, b, size] = *path_.comparison;
  const bool same = a.isStackSlot() && b.isStackSlot() && a.low == b.low &&
                    ((a.flags | b.flags) & Value::kInexact) == 0;
  if (same && condition == Condition::NotEqual) return false;
  const std::optional<Probe> probe = comparedProbe();
  if (!probe) return true;
  if (probe->limitFirst) condition = swapped(condition);
  if (probe->moving == stackPointer()) return assumeOfStackPointer(condition, probe->limit, state);

  const std::optional<Range> left =
      whereHolds(probe->moving.range(), condition, probe->limit.range());
  if (!left) return false;
  const auto narrowOne = [&](Value& holder) {
    if (holder == probe->moving) holder = Value::of(*left, holder.id, holder.flags);
  };
  for (Register name = 0; name < abi_.registerCount; ++name) narrowOne(state.registers[name]);
  for (Slot& slot : state.slots) narrowOne(slot.value);
  return true;
}

// SP has no range: it stands for the deepest of the turns so far.
bool Executor::assumeOfStackPointer(Condition condition, const Value& limit, State& state) {
  Value& top = state.registers[abi_.stackPointer];
  if (top.low - limit.low >= kShortestProbe) probeLimit_ = limit;
  const bool probes = limit == probeLimit_;
  if (condition == Condition::Equal && limit.isStackSlot() && limit.low == top.low) {
    top.flags = limit.flags;
  }
  const bool undecided = condition == Condition::Equal
                             ? !probes
                             : condition == Condition::NotEqual && !probes && !limit.isStackSlot();
  return undecided || whereHolds(top.range(), condition, limit.range());
}

}  // namespace stackcheck
