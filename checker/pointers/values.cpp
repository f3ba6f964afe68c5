// The values, loads and stores of one function, as terms of the flow graph.

#include <algorithm>

#include "checker/pointers/choices.h"
#include "checker/pointers/program_flow.h"

namespace stackcheck {
namespace {

constexpr int kMostFoldedOperations = 48;
constexpr Step kAnywhere{0, 1, true};
constexpr Step kUpward{0, 1};

}  // namespace

Term ProgramFlow::token(Pointee kind) {
  const auto [node, added] = tokens_.try_emplace(kind);
  if (added) node->second = graph_.addNode({{.kind = kind}});
  return {node->second};
}

ProgramFlow::Expression ProgramFlow::later(std::function<void(NodeId)> fill) {
  const NodeId node = graph_.addNode();
  graph_.defer([node, fill = std::move(fill)] { fill(node); });
  return {Expression::Node, {node}};
}

ProgramFlow::Expression ProgramFlow::expressionOf(FunctionId function, const Value& value,
                                                  int depth) {
  if (value.isConstant()) return {Expression::Number, {.step = {value.low}}};
  if (value.isStackSlot()) return {Expression::Frame, {.step = {value.low}}};
  Expression expression = expressionNamed(function, value, depth);
  // Half an address means nothing to the graph, so the number itself must last until it is added
  // to.
  if (value.stride != 0 || value.isStack()) return expression;
  const Definition* definition = bodies_[function].trace.definitionOf(value);
  const bool spared = definition != nullptr && definition->kind == Definition::CallResult &&
                      definition->reg != abi_.results[1];
  return {spared ? Expression::None : expression.base, spared ? Term{} : expression.term,
          Step{value.low}};
}

ProgramFlow::Expression ProgramFlow::expressionNamed(FunctionId function, const Value& value,
                                                     int depth) {
  constexpr Register kRiscVThreadPointer = 4;
  if (abi_.globalPointer != kNoRegister && value.id == kRiscVThreadPointer)
    return {Expression::Node, {threadLocals_}};
  if (value.id < kFirstTemporary && value.id != abi_.linkRegister) {
    return {Expression::Node, {parameter(function, value.id)}};
  }
  if (value.id < kFirstDefinedId) return {};
  std::vector<std::optional<Expression>>& known = locals_[function].expressions;
  known.resize(bodies_[function].trace.definitions.size());
  if (known[value.id]) {
    // It is being worked out, and depends on itself.
    if (known[value.id]->base == Expression::Node && !known[value.id]->term)
      known[value.id]->term.node = graph_.addNode();
    return *known[value.id];
  }
  const ValueId id = value.id;
  if (depth > kMostFoldedOperations) {
    known[id] = later([this, function, id](NodeId node) {
      graph_.flow(termOf(function, define(function, id, 0)), node);
    });
    return *known[id];
  }
  known[id] = Expression{Expression::Node};
  const Expression expression = define(function, id, depth + 1);
  if (known[id]->term) {
    graph_.flow(termOf(function, expression), known[id]->term.node);
  } else {
    known[id] = expression;
  }
  return *known[id];
}

ProgramFlow::Expression ProgramFlow::define(FunctionId function, ValueId id, int depth) {
  const Trace& trace = bodies_[function].trace;
  const Definition& definition = trace.definitions[id];
  switch (definition.kind) {
    case Definition::Opaque:
      return {Expression::Node, token(Pointee::Device)};
    case Definition::Operation: {
      Expression result = operation(function, definition, depth);
      // An index that is chosen may lead from the start of a frame or a section to any of its
      // objects.
      const bool inFrame = definition.op == OpKind::Add && definition.a.isStackSlot();
      for (const int64_t choice :
           inFrame ? choicesOf(trace, definition.b) : choicesOf(trace, definition)) {
        const Expression chosen =
            inFrame ? Expression{Expression::Frame, {.step = {definition.a.lowPlus(choice)}}}
                    : Expression{Expression::Number, {.step = {choice}}};
        result = either(function, result, chosen);
      }
      return result;
    }
    case Definition::Load:
      return later(
          [this, function, &definition](NodeId node) { loadValue(function, definition, node); });
    case Definition::CallResult:
      return {Expression::Node,
              {callResult(locals_[function].firstCall + definition.link, definition.reg)}};
    case Definition::Merge:
      break;
  }
  Induction induction = inductionOf(trace, id);
  if (induction.starts.size() == 1) {
    return expressionOf(function, induction.starts[0].first, depth)
        .moved(induction.starts[0].second);
  }
  return later([this, function, induction = std::move(induction)](NodeId node) {
    for (const auto& [value, step] : induction.starts) {
      graph_.flow(termOf(function, expressionOf(function, value).moved(step)), node);
    }
  });
}

ProgramFlow::Expression ProgramFlow::either(FunctionId function, const Expression& a,
                                            const Expression& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  const Term one = termOf(function, a);
  const Term other = termOf(function, b);
  if (!one || !other) return one ? a : b;
  const NodeId node = graph_.addNode();
  graph_.flow(one, node);
  graph_.flow(other, node);
  return {Expression::Node, {node}};
}

ProgramFlow::Expression ProgramFlow::sum(FunctionId function, const Value& a, const Value& b,
                                         int depth) {
  const Trace& trace = bodies_[function].trace;
  // `base` as the pointer and `index` as what moves it.
  const auto reading = [&](const Value& base, const Value& index) -> Expression {
    if (index.isStack() || isIndex(trace, base)) return {};
    const Expression pointer = expressionOf(function, base, depth).crossed(kAdded);
    if (index.isConstant()) return pointer.moved({index.low});
    Step step = stepOf(trace, index);
    if (base.isStack() || isIndex(trace, index)) return pointer.moved(step);
    if (pointer.base == Expression::Number) {
      return objects_.isVariable(code_.addressOf(pointer.term.step.offset)) ? pointer.moved(step)
                                                                            : Expression{};
    }
    step.inBytes = step.stride == 1;
    return combination(function, pointer, index, step, false, depth);
  };
  return either(function, reading(a, b), reading(b, a));
}

ProgramFlow::Expression ProgramFlow::combination(FunctionId function, const Expression& pointer,
                                                 const Value& other, const Step& step,
                                                 bool subtracts, int depth) {
  if (pointer.empty()) return {};
  const Term term =
      graph_.combine(termOf(function, pointer),
                     termOf(function, expressionOf(function, other, depth)), step, subtracts);
  return {term ? Expression::Node : Expression::None, term};
}

ProgramFlow::Expression ProgramFlow::operation(FunctionId function, const Definition& definition,
                                               int depth) {
  const Value& a = definition.a;
  const Value& b = definition.b;
  const Trace& trace = bodies_[function].trace;
  const auto operand = [&](const Value& value, const Crossing& crossing) {
    const Address number = code_.addressOf(value.low);
    const bool plain =
        value.isConstant() && !objects_.isVariable(number) && code_.routineAt(number) == nullptr;
    return plain ? Expression{} : expressionOf(function, value, depth).crossed(crossing);
  };
  constexpr int64_t kTagBits = 7;
  constexpr int64_t kLargestPiece = 0xffff;
  switch (definition.op) {
    case OpKind::Add:
      return sum(function, a, b, depth);
    case OpKind::Subtract: {
      if (b.isConstant())
        return operand(a, kAdded).moved({static_cast<int64_t>(-static_cast<uint64_t>(b.low))});
      if (a.isConstant() && a.low == 0) return operand(b, kScrambled);
      if (b.isStack() || isIndex(trace, a)) return {};
      const Step step = stepOf(trace, b);
      const Step back{-step.offset, step.stride, true, true};
      return isIndex(trace, b) ? operand(a, kAdded).moved(back)
                               : combination(function, operand(a, kAdded), b, back, true, depth);
    }
    case OpKind::Select:
      return either(function, expressionOf(function, a, depth), expressionOf(function, b, depth));
    case OpKind::Copy:
    case OpKind::SignExtend:
      return operand(b, definition.size >= 4 ? kBlurred : kCut);
    case OpKind::Divide:
    case OpKind::Multiply:
      return {};
    case OpKind::And:
      if (!b.isConstant()) return either(function, operand(a, kScrambled), operand(b, kScrambled));
      // A byte of a pointer may be put back; a few of its bits can't.
      if (b.low >= 0 && b.low <= kLargestPiece)
        return b.low == 0xff || b.low == 0xff00 || b.low == kLargestPiece ? operand(a, kCut)
                                                                          : Expression{};
      if (b.low < 0 && ~b.low <= kTagBits)
        return operand(a, kAdded).moved(a.isStack() ? kAnywhere : Step{});
      return operand(a, kScrambled).moved(b.low < 0 && !a.isStack() ? kAnywhere : Step{});
    case OpKind::Or:
      if (!b.isConstant() || b.low < 0 || b.low > 0xff)
        return either(function, operand(a, kBlurred), operand(b, kBlurred));
      // It sets a tag, or adds to an aligned address.
      if (b.low < 4) return operand(a, kAdded);
      return either(function, operand(a, kAdded), operand(a, kAdded).moved({b.low}));
    case OpKind::ShiftLeft: {
      // It moves a piece to the top of a word, or undoes a shift to the right.
      const bool fits = a.range().bounded() && b.isConstant() && b.low >= 0 && b.low < 32 &&
                        a.low >= 0 && a.high <= kLargestPiece >> b.low;
      return operand(a, fits ? kCut : kJoined);
    }
    case OpKind::ShiftRight:
    case OpKind::ShiftRightSigned:
      return operand(a, kCut);
    case OpKind::Mix:
      return either(function, operand(a, kJoined), operand(b, kJoined));
    default:
      return either(function, operand(a, kScrambled), operand(b, kScrambled));
  }
}

Term ProgramFlow::numberTerm(const Step& step, bool used) {
  const Step rest{0, step.stride, step.down, step.backward};
  const Address address = code_.addressOf(step.offset);
  Locations moved;
  for (const Location& location : objects_.locate(address, used)) {
    // The interpreter can tell a small number from an address on Arm.
    const bool number = location.kind == Pointee::Function && abi_.hasThumbBit &&
                        address <= kLargestImmediate &&
                        !program_.functions[location.id].addressTaken;
    if (!number) objects_.advance(location, rest, moved);
  }
  if (step.stride >= abi_.wordSize) {
    // An address in the last element of one object is more likely array[-1] of the next.
    for (const ObjectId next : objects_.following(address, step.stride)) {
      if (!step.backward && objects_.isVariable(static_cast<Address>(objects_[next].begin)) &&
          objects_[next].size > step.stride) {
        moved.push_back(
            {.id = next,
             .offset = static_cast<int32_t>(static_cast<int64_t>(address) - objects_[next].begin),
             .stride = step.stride});
      }
    }
  }
  const bool mayBeBiased = used && step.stride >= abi_.wordSize && step.down;
  if (moved.empty() && !mayBeBiased) return {};
  const NodeId node = graph_.addNode(moved);
  if (mayBeBiased) indexedNumbers_.emplace_back(step, node);
  return {node};
}

Location ProgramFlow::frameLocation(FunctionId function, int64_t offset) {
  if (!std::exchange(locals_[function].divided, true)) {
    const Trace& trace = bodies_[function].trace;
    objects_.divideFrame(
        function,
        variableStarts(abi_, trace, types_.variables(program_.functions[function].address)));
  }
  return objects_.inFrame(function, offset);
}

// From offset 0 up, the frame is the caller's.
Term ProgramFlow::frameTerm(FunctionId function, const Step& step) {
  const Step rest{0, step.stride, step.down, step.backward};
  const Term callers{parameter(function, abi_.stackPointer)};
  if (step.offset > 0) return callers.moved(step);
  Locations moved;
  Location location = frameLocation(function, std::min<int64_t>(step.offset, -1));
  // Offset 0 is both the end of its own frame and the start of its caller's.
  if (step.offset == 0) ++location.offset;
  objects_.advance(location, rest, moved);
  const NodeId node = graph_.addNode(moved);
  // A variadic function puts its argument registers just below the arguments on the stack.
  if (step.offset == 0) graph_.flow(callers.moved(step), node);
  if (step.offset < 0 && step.offset >= -spilledArguments(function))
    graph_.flow(callers.moved({0, abi_.wordSize}), node);
  return {node};
}

Term ProgramFlow::termOf(FunctionId function, const Expression& expression, bool used) {
  if (expression.number) {
    const NodeId node = graph_.addNode();
    graph_.flow(numberTerm(*expression.number, used).crossed(expression.term.crossing), node);
    graph_.flow(termOf(function, {expression.base, expression.term}, used), node);
    return {node};
  }
  switch (expression.base) {
    case Expression::Number:
      return numberTerm(expression.term.step, used).crossed(expression.term.crossing);
    case Expression::Frame:
      return frameTerm(function, expression.term.step).crossed(expression.term.crossing);
    case Expression::Node:
      return expression.term;
    default:
      return {};
  }
}

Term ProgramFlow::addressOf(FunctionId function, const Value& base, const Step& step) {
  const Trace& trace = bodies_[function].trace;
  // x86 writes table(,%rax,8) with the table in the displacement.
  const Expression table = Expression{Expression::Number}.moved(stepOf(trace, base)).moved(step);
  if (!base.isConstant() && isIndex(trace, base)) return termOf(function, table, true);
  const Expression pointer = expressionOf(function, base).moved(step);
  if (pointer.base != Expression::Node || !objects_.isVariable(code_.addressOf(step.offset)))
    return termOf(function, pointer, true);
  return termOf(function, either(function, pointer, table));
}

void ProgramFlow::loadValue(FunctionId function, const Definition& load, NodeId to) {
  if (load.threadLocal) {
    const Step step = load.a.isConstant() ? Step{load.a.lowPlus(load.offset)} : kAnywhere;
    return graph_.load({threadLocals_, step}, load.size, to);
  }
  loads_.insert(to, {function, load.at, load.reg, load.a, load.offset});
  if (load.a.isStackSlot()) {
    return loadFromFrame(function, load.a.lowPlus(load.offset), load.size,
                         load.remembers ? &load.b : nullptr, to);
  }
  graph_.load(addressOf(function, load.a, {load.offset}), load.size, to);
}

void ProgramFlow::loadFromFrame(FunctionId function, int64_t offset, unsigned size,
                                const Value* remembered, NodeId to) {
  const Trace& trace = bodies_[function].trace;
  if (remembered != nullptr) graph_.flow(termOf(function, *remembered), to);
  if (StackPlace::at(offset).region == Region::Foreign)
    return graph_.flow(token(Pointee::Device), to);
  if (offset >= 0) {
    graph_.flow(
        {parameter(function, kStackWord + static_cast<Port>(std::min<int64_t>(offset, 1 << 30) /
                                                            abi_.wordSize))},
        to);
    if (reachesArguments(function)) graph_.load(frameTerm(function, {offset}), size, to);
    return;
  }
  // The function's own stores count only where the interpreter lost sight of them.
  const Location place = frameLocation(function, offset);
  const bool lost = remembered == nullptr || trace.callsReturningTwice ||
                    std::ranges::any_of(trace.mixedSlots, [&](int64_t mixed) {
                      return std::abs(mixed - offset) < 64;
                    });
  if (lost) graph_.use(place.id);
  graph_.loadAt(place, size, to);
}

// Whether it takes the address of an argument on the stack, as against only loading it.
bool ProgramFlow::reachesArguments(FunctionId function) {
  std::optional<bool>& reaches = locals_[function].reachesArguments;
  if (reaches) return *reaches;
  const Trace& trace = bodies_[function].trace;
  const auto points = [&](const Value& value) {
    return value.isStack() && value.low >= -spilledArguments(function) &&
           (value.low > 0 || abi_.callPush() == 0);
  };
  reaches =
      std::ranges::any_of(trace.stores,
                          [&](const StoreEvent& store) {
                            return points(store.value) ||
                                   (points(store.base) && !store.base.isStackSlot());
                          }) ||
      std::ranges::any_of(trace.callStates, [&](const Snapshot& state) {
        return !state.registers.empty() && std::ranges::any_of(abi_.arguments, [&](Register name) {
          return points(state.registers[name]);
        });
      });
  return *reaches;
}

// How many bytes of argument registers lie just below the first stack pointer.
Bytes ProgramFlow::spilledArguments(FunctionId function) {
  std::optional<Bytes>& bytes = locals_[function].spilledArguments;
  if (bytes) return *bytes;
  const bool spills =
      abi_.linkRegister != kNoRegister &&
      std::ranges::any_of(bodies_[function].trace.stores, [&](const StoreEvent& store) {
        return store.base.isStackSlot() &&
               store.base.lowPlus(store.offset) == -int64_t{abi_.wordSize} &&
               store.value.id == abi_.arguments.back();
      });
  // One more word, for a pointer that is stepped before it is used.
  bytes = spills ? static_cast<Bytes>((abi_.arguments.size() + 1) * abi_.wordSize) : 0;
  return *bytes;
}

Term ProgramFlow::noteStored(FunctionId function, const StoreEvent& store, const Term& value) {
  if (value && store.size == abi_.wordSize && value.crossing.of(Form::Whole) == Form::Whole) {
    storedValues_.push_back(
        {{function, store.at, store.baseRegister, store.base, store.offset}, value.node});
  }
  return value;
}

FlowGraph::Lazy ProgramFlow::valueOf(FunctionId function, const StoreEvent& store) {
  return [this, function, &store] {
    return noteStored(function, store, termOf(function, store.value));
  };
}

bool ProgramFlow::mayStorePointer(FunctionId function, const StoreEvent& store) {
  const Value& value = store.value;
  if (value.isConstant()) return !objects_.locate(code_.addressOf(value.low), false).empty();
  if (value.isStack()) return true;
  const Definition* definition = bodies_[function].trace.definitionOf(value);
  if (definition != nullptr)
    return store.size < 4 ? mayBePiece(bodies_[function].trace, value)
                          : definition->kind != Definition::Opaque;
  const bool saves = store.base.isStackSlot() && value.id < kFirstTemporary &&
                     (abi_.preserved >> value.id & 1) != 0;
  return value.id < kFirstTemporary && value.id != abi_.linkRegister && !saves;
}

// A pointer has reached this object, so the function's direct stores to it must be in memory too.
void ProgramFlow::exposeSlots(ObjectId id) {
  const FunctionId function = objects_[id].function;
  if (function == kNoFunction) return;
  for (const StoreEvent& store : bodies_[function].trace.stores) {
    const int64_t offset = store.base.lowPlus(store.offset);
    if (!store.base.isStackSlot() || offset >= 0 ||
        (store.flags & (Op::kSave | Op::kRepeated)) != 0)
      continue;
    const Location place = objects_.inFrame(function, offset);
    if (place.id != id || !mayStorePointer(function, store)) continue;
    graph_.storeAt(place, store.size, valueOf(function, store));
  }
}

void ProgramFlow::addStores(FunctionId function) {
  const Trace& trace = bodies_[function].trace;
  for (const StoreEvent& store : trace.stores) {
    const bool repeated = (store.flags & Op::kRepeated) != 0;
    const bool slot = store.base.isStackSlot() && !repeated;
    if (slot && (store.base.lowPlus(store.offset) < 0 || !reachesArguments(function))) continue;
    if (!mayStorePointer(function, store)) continue;
    if (leaveToCallers(function, store)) continue;
    if (const std::optional<CopyLoop> loop = copyLoopOf(trace, store)) {
      addCopyLoop(function, *loop);
      continue;
    }
    const Step step = Step{store.offset}.then(repeated ? kUpward : Step{});
    const Term address = (store.flags & Op::kThreadLocal) != 0
                             ? Term{threadLocals_, kAnywhere}
                             : addressOf(function, store.base, step);
    graph_.store(address, store.size, valueOf(function, store));
  }
  for (const CopyEvent& event : trace.copies) {
    copy(
        addressOf(function, event.to, {}),
        [this, function, &event] { return addressOf(function, event.from, {}); },
        event.length.number(abi_.wordSize));
  }
}

}  // namespace stackcheck
