#include "checker/pointers/body.h"

#include <algorithm>

#include "checker/support/parallel.h"

namespace stackcheck {
namespace {

constexpr int kMostDepth = 6;
constexpr int64_t kLargestIndex = 1 << 17;

Body keep(Interpreter& interpreter, const Trace& trace) {
  Body body{trace.copyOfLive()};
  // Start-up code and unwinders set the stack pointer too, but don't save the old one.
  body.maySwitchTasks = trace.returnsFromException ||
                        std::ranges::any_of(trace.systemWrites, [&](const SystemWriteEvent& write) {
                          return write.target || trace.savesStackPointer;
                        });
  body.tables.resize(trace.calls.size());
  for (size_t index = 0; index < trace.calls.size(); ++index) {
    const CallEvent& call = trace.calls[index];
    if (trace.live(call) && !call.callee && !call.dead)
      body.tables[index] = interpreter.targetsOf(call.pointer);
  }
  return body;
}

const Definition* operationOf(const Trace& trace, const Value& value) {
  const Definition* definition = trace.definitionOf(value);
  return definition != nullptr && definition->kind == Definition::Operation ? definition : nullptr;
}

bool isIndexWithin(const Trace& trace, const Value& value, int depth) {
  const Range range = value.number(8);
  if (value.isStack()) return false;
  // Where an image starts at address 0, a pointer may be as small as an index.
  if (!range.exact() && range.low > -kLargestIndex && range.high < kLowestPointer) return true;
  if (value.has(Value::kTruncated) && range.low < kLargestIndex) return true;
  if (range.exact()) return depth != 0 && magnitude(range.low) < kLowestPointer;
  const Definition* definition = trace.definitionOf(value);
  if (definition == nullptr) return value.id == kNoId;
  if (definition->kind == Definition::Load) return definition->size < 4;
  if (definition->kind != Definition::Operation || depth == kMostDepth)
    return definition->kind == Definition::Opaque;
  switch (definition->op) {
    case OpKind::ShiftLeft:
      // Unless it puts a pointer together from bytes, or undoes a shift that aligned one.
      if (const Definition* inner = operationOf(trace, definition->a);
          inner != nullptr && inner->op == OpKind::ShiftRight &&
          inner->b.range() == definition->b.range()) {
        return false;
      }
      return !definition->b.isConstant() || definition->b.low % 8 != 0 ||
             !definition->a.range().bounded();
    case OpKind::Multiply:
    case OpKind::Divide:
    case OpKind::ShiftRight:
    case OpKind::ShiftRightSigned:
    case OpKind::SignExtend:
      return true;
    case OpKind::Copy:
      return definition->size < 4;
    case OpKind::And:
      return definition->b.isConstant() && definition->b.low >= 0 &&
             definition->b.low < kLargestIndex;
    case OpKind::Add:
    case OpKind::Subtract: {
      // x * 3 is written (x << 1) + x.
      const auto scales = [&](const Value& shifted, const Value& plain) {
        const Definition* shift = operationOf(trace, shifted);
        return shift != nullptr && shift->op == OpKind::ShiftLeft && shift->a.id == plain.id;
      };
      return scales(definition->a, definition->b) || scales(definition->b, definition->a) ||
             (isIndexWithin(trace, definition->a, depth + 1) &&
              isIndexWithin(trace, definition->b, depth + 1));
    }
    default:
      return false;
  }
}

bool isExact(const Value& value) { return value.isConstant() || value.isStackSlot(); }

class InductionWalk {
 public:
  // With `trustsSlots`, a slot of the frame holds what the function last put there.
  explicit InductionWalk(const Trace& trace, bool trustsSlots = false)
      : trace_(trace), trustsSlots_(trustsSlots) {}

  // False if the merges are too tangled.
  bool walk(const Value& value, int64_t offset) {
    constexpr int kMostVisits = 48;
    if (++visits_ > kMostVisits) return false;
    const Definition* definition = trace_.definitionOf(value);
    if (definition != nullptr && definition->kind == Definition::Merge)
      return walkMerge(value.id, offset);
    if (trustsSlots_ && !isExact(value) && definition != nullptr &&
        definition->kind == Definition::Load && definition->remembers)
      return walk(definition->b, offset);
    const bool adds = definition != nullptr && definition->kind == Definition::Operation &&
                      (definition->op == OpKind::Add || definition->op == OpKind::Subtract) &&
                      definition->b.isConstant() && magnitude(definition->b.low) < 256 &&
                      definition->a.stride != 0;
    if (adds)
      return walk(definition->a, offset + (definition->op == OpKind::Add ? definition->b.low
                                                                         : -definition->b.low));
    const std::pair start(value, offset);
    const auto same = [&](const auto& other) {
      return other.second == offset &&
             (isExact(value) ? isExact(other.first) && other.first.low == value.low &&
                                   other.first.isStack() == value.isStack()
                             : !isExact(other.first) && other.first.id == value.id);
    };
    if (std::ranges::none_of(starts, same)) starts.push_back(start);
    return true;
  }

  bool walkMerge(ValueId id, int64_t offset) {
    if (const auto earlier = std::ranges::find(path_, id, &std::pair<ValueId, int64_t>::first);
        earlier != path_.end()) {
      const int64_t turn = offset - earlier->second;
      loops = loops.then({0, static_cast<uint32_t>(std::abs(turn)), turn < 0, turn < 0});
      return true;
    }
    path_.emplace_back(id, offset);
    bool followed = true;
    trace_.forEachInput(trace_.definitions[id],
                        [&](const Value& input) { followed = followed && walk(input, offset); });
    path_.pop_back();
    return followed;
  }

  llvm::SmallVector<std::pair<Value, int64_t>, 4> starts;
  Step loops;

 private:
  const Trace& trace_;
  const bool trustsSlots_;
  llvm::SmallVector<std::pair<ValueId, int64_t>, 8> path_;
  int visits_ = 0;
};

// offset + factor * (the value named `root`, or any number if there is none).
struct Linear {
  int64_t offset = 0;
  int64_t factor = 1;
  ValueId root = kNoId;
};

// The interpreter loses the stride of an offset that is spilled around a call.
std::optional<Linear> spilledCounter(const Trace& trace, const Value& value) {
  constexpr int64_t kLeastStride = 4;
  InductionWalk walk(trace, true);
  if (!walk.walk(value, 0) || walk.starts.empty()) return std::nullopt;
  Linear form{walk.starts[0].first.lowPlus(walk.starts[0].second), walk.loops.stride};
  for (const auto& [start, offset] : walk.starts) {
    if (!start.isConstant() || magnitude(start.low) >= kLargestIndex) return std::nullopt;
    form.factor = std::gcd(form.factor, start.lowPlus(offset) - form.offset);
  }
  return walk.loops.stride != 0 && form.factor % kLeastStride == 0 ? std::optional(form)
                                                                   : std::nullopt;
}

Linear linearForm(const Trace& trace, const Value& value, int depth) {
  if (value.isConstant())
    return {magnitude(value.low) < kLargestIndex ? value.low : 0,
            magnitude(value.low) < kLargestIndex ? 0 : 1};
  const Definition* definition = depth < kMostDepth ? operationOf(trace, value) : nullptr;
  const Linear whole = value.stride > 1 && !value.isStack() && magnitude(value.low) < kLargestIndex
                           ? Linear{value.low, value.stride}
                           : Linear{0, 1, value.id};
  if (definition == nullptr)
    return depth == 0 && value.stride == 1 ? spilledCounter(trace, value).value_or(whole) : whole;
  const Linear a = linearForm(trace, definition->a, depth + 1);
  Linear b = linearForm(trace, definition->b, depth + 1);
  const auto scaled = [&](const Linear& form, int64_t by) {
    const bool fits =
        std::abs(form.factor * by) < kLargestIndex && std::abs(form.offset * by) < kLargestIndex;
    return fits ? Linear{form.offset * by, form.factor * by, form.root} : whole;
  };
  switch (definition->op) {
    case OpKind::ShiftLeft:
      return b.factor == 0 && b.offset >= 0 && b.offset < 16 ? scaled(a, int64_t{1} << b.offset)
                                                             : whole;
    case OpKind::Multiply:
      return b.factor == 0 ? scaled(a, b.offset) : a.factor == 0 ? scaled(b, a.offset) : whole;
    case OpKind::Subtract:
      b = {-b.offset, -b.factor, b.root};
      [[fallthrough]];
    case OpKind::Add:
      if (a.factor == 0 || b.factor == 0 || (a.root == b.root && a.root != kNoId)) {
        return {a.offset + b.offset, a.factor + b.factor, a.factor == 0 ? b.root : a.root};
      }
      return {a.offset + b.offset, std::gcd(a.factor, b.factor)};
    default:
      return whole;
  }
}

// What a register that holds the frame's base points at, while the function's body runs.
std::optional<int64_t> frameBase(const Trace& trace, unsigned name) {
  std::optional<int64_t> base;
  for (size_t index = 0; index < trace.calls.size(); ++index) {
    const Snapshot& state = trace.callStates[index];
    if (!trace.live(state) || trace.calls[index].tail || name >= state.registers.size()) continue;
    const Value& value = state.registers[name];
    if (!value.isStackSlot() || (base && *base != value.low)) return std::nullopt;
    base = value.low;
  }
  return base;
}

}  // namespace

uint64_t codeBytes(const Image& image) {
  uint64_t bytes = 0;
  for (const Section& section : image.sections) bytes += section.executable ? section.size : 0;
  return bytes;
}

std::vector<Body> readBodies(const CodeMap& code, std::span<const Function> functions) {
  std::vector<Body> bodies(functions.size());
  parallelFor(functions.size(), [&](size_t index, unsigned worker) {
    const Routine& routine = *code.routineAt(functions[index].address);
    if (!routine.hasCode() || functions[index].fragment) return;
    Interpreter& interpreter = code.interpreter(worker);
    bodies[index] = keep(interpreter, interpreter.interpret(routine, true));
  });
  return bodies;
}

std::optional<int64_t> frameOffsetOf(const Abi& abi, const Trace& trace,
                                     const VariableLocation& variable) {
  if (variable.kind == VariableLocation::InRegister) return std::nullopt;
  const std::optional<int64_t> base = variable.kind == VariableLocation::AtCallFrame
                                          ? abi.callPush()
                                          : frameBase(trace, variable.dwarfRegister);
  return base ? std::optional(*base + variable.offset) : std::nullopt;
}

std::vector<int64_t> variableStarts(const Abi& abi, const Trace& trace,
                                    std::span<const VariableLocation> variables) {
  std::vector<std::pair<int64_t, int64_t>> extents;
  for (const VariableLocation& variable : variables) {
    const std::optional<int64_t> start = frameOffsetOf(abi, trace, variable);
    if (start && variable.size > 0) extents.emplace_back(*start, *start + variable.size);
  }
  std::ranges::sort(extents);
  // Each object runs on to the next variable: a larger temporary may share its place.
  std::vector<int64_t> starts{-std::min<Bytes>(trace.frame + abi.redZone + abi.wordSize, 1 << 30)};
  int64_t covered = starts[0] + 1;
  for (const auto& [begin, end] : extents) {
    if (begin >= covered && begin < 0 && begin % abi.wordSize == 0) starts.push_back(begin);
    covered = std::max(covered, end);
  }
  return starts;
}

bool isIndex(const Trace& trace, const Value& value) { return isIndexWithin(trace, value, 0); }

bool mayBePiece(const Trace& trace, const Value& value, int depth) {
  const Definition* made = value.stride != 0 ? trace.definitionOf(value) : nullptr;
  if (made == nullptr) return !value.isConstant() || magnitude(value.low) > kLowestPointer;
  if (depth == kMostDepth) return true;
  const auto input = [&](const Value& each) { return mayBePiece(trace, each, depth + 1); };
  if (made->kind == Definition::Merge) {
    bool any = false;
    trace.forEachInput(*made, [&](const Value& each) { any = any || input(each); });
    return any;
  }
  if (made->kind != Definition::Operation) return made->kind != Definition::Opaque;
  if (made->op == OpKind::Multiply || made->op == OpKind::Divide) return false;
  const bool adds = made->op == OpKind::Add || made->op == OpKind::Subtract;
  return adds ? made->b.isConstant() && !isIndex(trace, made->a) : input(made->a) || input(made->b);
}

Step stepOf(const Trace& trace, const Value& value) {
  const Linear form = linearForm(trace, value, 0);
  const Range range = value.number(8);
  const auto stride = static_cast<uint32_t>(std::abs(form.factor));
  if (range.low > -kLargestIndex && range.low < kLargestIndex) {
    const bool agrees = stride != 0 && (range.low - form.offset) % stride == 0;
    return {range.low, agrees ? std::max(stride, range.stride) : range.stride, false,
            range.low < 0};
  }
  return {form.offset, std::max(stride, 1U), true, form.factor < 0};
}

Induction inductionOf(const Trace& trace, ValueId merge) {
  Induction induction;
  InductionWalk walk(trace);
  if (walk.walkMerge(merge, 0)) {
    for (const auto& [value, offset] : walk.starts)
      induction.starts.emplace_back(value, walk.loops.then({offset}));
  } else {
    trace.forEachInput(trace.definitions[merge],
                       [&](const Value& input) { induction.starts.emplace_back(input, Step{}); });
  }
  return induction;
}

}  // namespace stackcheck
