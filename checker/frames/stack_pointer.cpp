// The executor's arithmetic on stack addresses, and every write to the stack pointer.
//
// Where padding or an allocation makes the layout vary, the function is interpreted under its worst
// layout. Correct code finds its own slots in any layout, so nothing is lost but exactness.

#include <bit>

#include "checker/frames/executor.h"

namespace stackcheck {
namespace {

// A wider range says only that the number has 32 bits.
constexpr uint64_t kWidestKnownSize = uint64_t{1} << 24;
// Keeps sums of offsets clear of the gaps between regions.
constexpr int64_t kLargestStep = int64_t{1} << 34;
constexpr int64_t kMostAllocations = 64;

bool isKnownSize(Range range) {
  return range.bounded() && range.span() < kWidestKnownSize && range.low > -kLargestStep &&
         range.high < kLargestStep;
}

// An index that isn't known is taken to stay inside the object that it is added to.
Range asIndex(Range range) {
  if (isKnownSize(range)) return range;
  return {range.low > 0 && range.low < static_cast<int64_t>(kWidestKnownSize) ? range.low : 0,
          kNoHigh, 1};
}

Range moved(Range address, Range step) {
  const auto end = [](int64_t a, int64_t b, int64_t none) {
    return a == none || b == none ? none : a + b;
  };
  if (address.bounded() || step.bounded()) return compute(OpKind::Add, address, step, 8);
  return {end(address.low, step.low, kNoLow), end(address.high, step.high, kNoHigh), 1};
}

}  // namespace

std::optional<Value> Executor::calculateOnStack(const Op& op, const Value& a, const Value& b,
                                                ValueId id) {
  if (op.size < abi_.wordSize || (a.isStack() && b.isStack())) return std::nullopt;
  const Value* address = a.isStack() ? &a : &b;
  Range number = (a.isStack() ? b : a).number(op.size);
  if (number.exact() && (code_.isImport(code_.addressOf(number.low)) ||
                         code_.isImport(-code_.addressOf(number.low) & code_.addressOf(-1)))) {
    // The size is a symbol that only the link defines.
    number = {};
  }
  OpKind kind = op.kind;
  if (kind == OpKind::ShiftLeft) {
    // Thumb-1 aligns by shifting right and then left.
    const Definition* first = a.isConstant() || a.isStack() ? nullptr : trace_.definitionOf(a);
    if (first == nullptr || first->kind != Definition::Operation ||
        first->op != OpKind::ShiftRight || !first->a.isStack() || !b.isConstant() ||
        first->b.range() != b.range() || b.low < 0 || b.low > 31) {
      return std::nullopt;
    }
    address = &first->a;
    number = Range::of(-(int64_t{1} << b.low));
    kind = OpKind::And;
  }
  uint8_t flags = address->flags & (Value::kStack | Value::kInexact | Value::kDoubtful);
  // Compilers add with Or where they know the low bits to be zero.
  constexpr int64_t kLargestAlignment = 4096;
  if (kind == OpKind::Or && number.low >= 0 && number.high < kLargestAlignment) kind = OpKind::Add;

  Range range = address->range();
  if (kind == OpKind::Add) {
    range = moved(range, asIndex(number));
  } else if (kind == OpKind::Subtract && a.isStack()) {
    range = moved(range, compute(OpKind::Subtract, Range::of(0), asIndex(number), 8));
  } else if (kind == OpKind::And && number.exact() && number.low < 0 &&
             number.low > -kLargestStep &&
             std::has_single_bit(static_cast<uint64_t>(-number.low))) {
    range = alignDown(range, -number.low);
    if (-number.low > abi_.stackAlignment) flags |= Value::kInexact;
  } else {
    return std::nullopt;
  }
  const Value base = *address;
  Op aligning = op;
  aligning.kind = kind;
  return kind == OpKind::And ? define(id, aligning, base, Value::constant(number.low), range, flags)
                             : define(id, aligning, a, b, range, flags);
}

Range Executor::alignDown(Range range, int64_t alignment) const {
  const int64_t known = std::min<int64_t>(alignment, abi_.stackAlignment);
  const auto worst = [&](int64_t offset) {
    return offset == kNoLow || offset == kNoHigh ? offset : (offset & -known) - (alignment - known);
  };
  return Range::between(worst(range.low), worst(range.high), static_cast<uint64_t>(known));
}

void Executor::moveStackPointer(Bytes change) {
  Value value = stackPointer();
  value.low = value.high = value.low + change;
  setStackPointer(value);
}

void Executor::setStackPointer(Value value) {
  if (!value.isStack()) return switchStack(value);
  const int64_t before = stackPointer().low;
  const Range range = value.range();
  trace_.needsNumbers |= !range.exact();
  const bool hasEnd = range.low != kNoLow || range.high != kNoHigh;
  StackPlace place = StackPlace::at(!hasEnd               ? before
                                    : range.low != kNoLow ? range.low
                                                          : range.high);

  if (place.region == Region::Fresh) {
    if (const std::optional<Value> top = range.exact() ? takeUnfinishedTop() : std::nullopt) {
      switchStack(constant(top->low + range.low - before));
      return path_.freshTop.reset();
    }
    // Start-up code adds a size to the base of a stack.
    place.depth = std::max<Bytes>(place.depth, 0);
  }
  if (!range.bounded()) {
    path_.mayBeUnwinding = range.high == kNoHigh;
    addCause(CauseKind::Dynamic, "allocates a variable amount of stack");
    place.allocations = std::min(place.allocations + 1, kMostAllocations);
  }
  if (std::abs(place.depth) > kLargestStep) {
    addCause(CauseKind::StackPointer, "moves the stack pointer by more than 16 GiB");
    place.depth = 0;
  }
  const uint8_t inexact = range.exact() ? value.flags & Value::kInexact : Value::kInexact;
  stackPointer() = Value::of(Range::of(place.offset()), kNoId, Value::kStack | inexact);
  if (place.offset() < before) reach(place.offset());
}

// RISC-V builds an address in two instructions, and the first may already have put its part in SP.
std::optional<Value> Executor::takeUnfinishedTop() {
  constexpr Address kInstructionSize = 4;
  if (!path_.freshTop || abi_.globalPointer == kNoRegister ||
      site_.at - path_.freshTop->first > kInstructionSize) {
    return std::nullopt;
  }
  if (detailed_) trace_.systemWrites.pop_back();
  return std::exchange(path_.freshTop, std::nullopt)->second;
}

bool Executor::retractUnwinding() {
  // An unwinder saves registers first. With no frame, this is the outlined end of another function.
  if (!path_.mayBeUnwinding || trace_.frame == 0 || trace_.causes.back().kind != CauseKind::Dynamic)
    return false;
  trace_.causes.pop_back();
  return true;
}

void Executor::switchStack(const Value& value) {
  // longjmp may unscramble the saved pointer first.
  constexpr int kMostUnscramblingSteps = 4;
  const Definition* source = value.isConstant() ? nullptr : trace_.definitionOf(value);
  for (int step = 0;
       step < kMostUnscramblingSteps && source != nullptr && source->kind == Definition::Operation;
       ++step) {
    source = source->a.isConstant() ? nullptr : trace_.definitionOf(source->a);
  }
  const bool loaded = source != nullptr && source->kind == Definition::Load;
  // A boot loader reads the top of the next program's stack from outside its own image.
  const bool fixed =
      value.isConstant() ||
      (loaded && source->a.isConstant() &&
       code_.image().sectionAt(code_.addressOf(source->a.lowPlus(source->offset))) == nullptr);
  if (!fixed && !loaded)
    addCause(CauseKind::StackSwitch, "sets the stack pointer to an unknown value");

  const int64_t top = StackPlace{fixed ? Region::Fresh : Region::Foreign}.offset();
  state_.dropSlots(top - kRegionGap / 2, top + kRegionGap / 2);
  stackPointer() = Value::of(Range::of(top), kNoId, Value::kStack | Value::kInexact);
  if (value.isConstant()) path_.freshTop = {site_.at, value};
  trace_.writesSystemState = true;
  if (detailed_) trace_.systemWrites.push_back({site_, std::nullopt, value});
}

void Executor::reach(int64_t offset) {
  const StackPlace place = StackPlace::at(offset);
  if (place.region == Region::Foreign && place.depth > 0) {
    addCause(CauseKind::StackSwitch, "runs on a stack that it loaded from memory");
  }
  trace_.frame = std::max(trace_.frame, place.depth);
}

// A store through a range of addresses that starts in the frame or the red zone stays there, or it
// is a bug. One that lies wholly below them is a probe.
void Executor::touch(const Value& address, int64_t offset) {
  path_.mayBeUnwinding = false;
  const int64_t top = stackPointer().low;
  int64_t lowest = top - abi_.redZone;
  const int64_t highest = address.high != kNoHigh ? address.high + offset : kNoHigh;
  if (highest < top - kLargestStep) return;
  if (highest < lowest || (highest <= top && address.stride >= kShortestProbe)) {
    if (address.low == kNoLow)
      addCause(CauseKind::Dynamic, "stores an unknown way below the stack pointer");
    lowest = address.low != kNoLow ? address.low + offset : highest;
  } else if (address.low != kNoLow) {
    lowest = std::max(lowest, address.low + offset);
  } else if (!trace_.calls.empty()) {
    // Code that calls keeps nothing in the red zone.
    lowest = std::min(top, highest);
  }
  if (lowest < top && top - lowest < kLargestStep) reach(lowest);
  // The sign of an index decides whether a store is in the red zone, which only a leaf uses.
  if (address.stride != 0 && (lowest < top || std::ranges::all_of(trace_.calls, &CallEvent::tail)))
    trace_.needsNumbers = true;
}

// A compiler may form an address below SP as a base for its own accesses. One that it makes just
// before a call, and doesn't use, is for the callee to store through.
void Executor::touchArguments() {
  if (path_.unusedBelow == 0) return;
  for (const Register name : abi_.arguments) {
    if ((path_.unusedBelow >> name & 1) != 0) touch(state_.registers[name], 0);
  }
}

void Executor::escape(const Value& value) {
  if (!value.isStack()) return;
  state_.escaped = true;
  // Stores through it won't be seen, and it may point into the red zone.
  if (abi_.redZone != 0 && value.isStackSlot() && stackPointer().low - value.low <= abi_.redZone) {
    touch(value, 0);
  }
}

}  // namespace stackcheck
