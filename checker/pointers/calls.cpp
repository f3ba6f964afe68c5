// How arguments and results flow between functions. It follows whichever registers and stack words
// a callee reads, so it needs no prototypes.

#include <algorithm>

#include "checker/pointers/program_flow.h"

namespace stackcheck {

void ProgramFlow::addCalls(FunctionId function) {
  const Body& body = bodies_[function];
  for (uint32_t index = 0; index < body.trace.calls.size(); ++index) {
    const CallEvent& event = body.trace.calls[index];
    if (!body.trace.live(event) || event.dead) continue;
    const CallId call = locals_[function].firstCall + index;
    if (event.callee) {
      const FunctionId callee = program_.functionAt(code_.withoutMode(*event.callee));
      callee != kNoFunction ? bind({call, pastStubs(callee)}) : bindOutside(call);
      continue;
    }
    const NodeId targets = graph_.addNode();
    const JumpTargets& table = body.tables[index];
    if (table.pointer || table.unknown) graph_.flow(termOf(function, event.pointer), targets);
    for (const std::vector<Address>* pointers : {&table.functions, &table.labels}) {
      for (const Address pointer : *pointers) {
        for (const Location& location : objects_.locate(pointer, false))
          graph_.add(targets, location);
      }
    }
    sites_.push_back({function, index, targets, table.pointer});
    graph_.watch({targets}, [this, call, site = sites_.size() - 1](const Location& target) {
      if (target.loose || !isCallable(target)) return bindTarget(call, target);
      waitingSites_.insert(site);
    });
  }
}

void ProgramFlow::watchTargets(CallId call, const Term& targets, bool members) {
  graph_.watch(
      targets, [this, call](const Location& target) { bindTarget(call, target); }, members);
}

void ProgramFlow::bindTarget(CallId call, const Location& target) {
  const bool blurred = !isWhole(target);
  if (target.kind == Pointee::Function) bind({call, pastStubs(target.id), blurred});
  if (target.kind == Pointee::Bundle) bind({call, bundleOf(target.id), blurred});
  if (!blurred && (target.kind == Pointee::Outside ||
                   (target.kind == Pointee::Fixed && objects_.fixedCode(target.id))))
    bindOutside(call);
}

// Through PLT entries and veneers, so that a library function is known at each of its calls.
FunctionId ProgramFlow::pastStubs(FunctionId id) const {
  const Function& function = program_.functions[id];
  const bool stub = function.calls.size() == 1 && function.calls[0].tail &&
                    !function.calls[0].indirect() &&
                    (code_.inLinkageTable(function.address) || function.name.ends_with("_veneer"));
  return stub ? function.calls[0].target : id;
}

ProgramFlow::CalleeId ProgramFlow::bundleOf(NodeId node) {
  const auto [entry, added] = bundles_.try_emplace(node, callees_.size());
  if (added) {
    const auto call = static_cast<CallId>(calls_.size());
    calls_.push_back({.bundle = entry->second});
    callees_.push_back({.members = call});
    watchTargets(call, {node}, true);
  }
  return entry->second;
}

ProgramFlow::Port ProgramFlow::portOf(size_t argument) const {
  if (argument < abi_.arguments.size()) return abi_.arguments[argument];
  return kStackWord + static_cast<Port>(stackArgumentOffset(abi_, argument) / abi_.wordSize);
}

// Outlined code shares its caller's registers and addresses.
bool ProgramFlow::isSnippet(CalleeId callee) const {
  return callee < program_.functions.size() &&
         program_.functions[callee].name.starts_with("OUTLINED_");
}

void ProgramFlow::bind(Binding binding) {
  if (!bound_
           .insert(uint64_t{binding.call} << 33 | uint64_t{binding.callee} << 1 | binding.blurred,
                   true)
           .second)
    return;
  Call& call = calls_[binding.call];
  call.callees.push_back(binding);
  Callee& callee = callees_[binding.callee];
  if (bindSpecially(binding)) {
    callee.callers.push_back(binding);
    for (const auto& [port, node] : callee.parameters) pass(binding, port, node);
  }
  for (const auto& [name, node] : call.results) bindResult(binding, name, node);
}

// Says whether the callee's own code should get the arguments too.
bool ProgramFlow::bindSpecially(Binding binding) {
  const CallId id = binding.call;
  const CalleeId calleeId = binding.callee;
  if (calleeId >= program_.functions.size()) return true;
  const Callee& callee = callees_[calleeId];
  const Function& function = program_.functions[calleeId];
  if (const PointerHints::Spawner* spawner = callee.spawner) {
    const auto start = static_cast<CallId>(calls_.size());
    calls_.push_back({.onlyArgument = spawner->dataArgument
                                          ? argument(id, portOf(*spawner->dataArgument))
                                          : Term{}});
    watchTargets(start, argument(id, portOf(spawner->entryArgument)), false);
  }
  if (callee.model.kind == LibraryModel::Copies) {
    const Call& call = calls_[id];
    const Snapshot* state =
        call.caller != kNoFunction ? &bodies_[call.caller].trace.callStates[call.index] : nullptr;
    const Value* length = state != nullptr ? valueAt(*state, portOf(2)) : nullptr;
    copyAt(id, {portOf(0), 0, portOf(1), 0},
           length != nullptr ? length->number(abi_.wordSize) : Range{});
  }
  for (const ArgumentStore& each : callee.stores) storeAt(id, calleeId, each);
  for (const ArgumentCopy& each : callee.copies) copyAt(id, each, {});
  if (callee.model.kind != LibraryModel::None) return !isReplacedByModel(calleeId);
  if (function.external && !binding.blurred) bindOutside(id);
  if (!function.external && !code_.routineAt(function.address)->hasCode()) {
    for (const FunctionId choice : program_.targetSets[function.calls[0].targets].functions)
      bind({id, choice, binding.blurred});
  }
  return true;
}

// An allocator with hooks may pass its arguments on, so its code is followed as well.
bool ProgramFlow::isReplacedByModel(FunctionId id) const {
  if (callees_[id].model.kind == LibraryModel::Unwinds) return true;
  return callees_[id].model.kind != LibraryModel::None &&
         std::ranges::all_of(bodies_[id].trace.calls,
                             [](const CallEvent& call) { return call.callee || call.dead; });
}

void ProgramFlow::bindOutside(CallId id) {
  constexpr size_t kArgumentWords = 4;
  if (std::exchange(calls_[id].leaves, true)) return;
  for (size_t index = 0; index < std::max(kArgumentWords, abi_.arguments.size()); ++index) {
    graph_.giveAway(argument(id, portOf(index)));
  }
  const auto result = calls_[id].results.find(abi_.results[0]);
  if (result != calls_[id].results.end()) graph_.flow(token(Pointee::Outside), result->second);
}

void ProgramFlow::pass(Binding binding, Port port, NodeId to) {
  const PointerHints::Spawner* spawner = callees_[binding.callee].spawner;
  // The task runs on a stack of its own, and no call within the kernel reaches it.
  if (spawner != nullptr && (port == portOf(spawner->entryArgument) ||
                             (spawner->dataArgument && port == portOf(*spawner->dataArgument)))) {
    return;
  }
  graph_.defer([=, this] {
    const bool local = port == abi_.stackPointer || isSnippet(binding.callee);
    graph_.flow(
        argument(binding.call, port).crossed(local ? kLocal : kPassed).crossed(binding.crossing()),
        to);
  });
}

const Value* ProgramFlow::valueAt(const Snapshot& state, Port port) const {
  if (port < kStackWord) return &state.registers[port];
  const int64_t offset = state.stackOffset + int64_t{port - kStackWord} * abi_.wordSize;
  const auto slot = std::ranges::lower_bound(state.slots, offset, {}, &Slot::offset);
  return slot != state.slots.end() && slot->offset == offset && !slot->doubtful ? &slot->value
                                                                                : nullptr;
}

Term ProgramFlow::argument(CallId id, Port port) {
  const Call& call = calls_[id];
  if (call.bundle) return {parameter(*call.bundle, port)};
  if (call.onlyArgument) return port == portOf(0) ? *call.onlyArgument : Term{};
  const Snapshot& state = bodies_[call.caller].trace.callStates[call.index];
  if (port == abi_.stackPointer) return frameTerm(call.caller, {state.stackOffset});
  if (const Value* value = valueAt(state, port)) return termOf(call.caller, *value);
  const int64_t offset = state.stackOffset + int64_t{port - kStackWord} * abi_.wordSize;
  const auto slot = std::ranges::lower_bound(state.slots, offset, {}, &Slot::offset);
  const bool remembered = slot != state.slots.end() && slot->offset == offset;
  const NodeId node = graph_.addNode();
  loadFromFrame(call.caller, offset, abi_.wordSize, remembered ? &slot->value : nullptr, node);
  return {node};
}

Term ProgramFlow::passed(const Term& term) {
  if (!term) return {};
  const NodeId node = graph_.addNode();
  graph_.flow(term.crossed(kPassed), node);
  return {node};
}

NodeId ProgramFlow::parameter(CalleeId id, Port port) {
  Callee& callee = callees_[id];
  const auto [entry, added] = callee.parameters.try_emplace(port);
  if (!added) return entry->second;
  const NodeId node = entry->second = graph_.addNode();
  for (const Binding binding : callee.callers) pass(binding, port, node);
  if (callee.strangers) passFromStranger(callee.strangers, port, node);
  return node;
}

void ProgramFlow::passFromStranger(const Term& arguments, Port port, NodeId to) {
  if (port >= kStackWord || port == abi_.stackPointer ||
      std::ranges::count(abi_.arguments, port) != 0) {
    graph_.flow(arguments, to);
  }
}

void ProgramFlow::admitStrangers(CalleeId id, const Term& arguments) {
  Callee& callee = callees_[id];
  if (callee.strangers) return;
  callee.strangers = arguments;
  for (const auto& [port, node] : callee.parameters) passFromStranger(arguments, port, node);
}

ProgramFlow::Result ProgramFlow::resultOf(CalleeId id, Register name) {
  Callee& callee = callees_[id];
  if (callee.members) return {callResult(*callee.members, name)};
  const auto [entry, added] = callee.results.try_emplace(name);
  if (!added) return entry->second;
  Result& result = entry->second;
  result.node = graph_.addNode();
  const Trace& trace = bodies_[id].trace;
  // Any other register is left over, unless it comes through untouched.
  const Address address = program_.functions[id].address;
  const bool second =
      name == abi_.results[1] &&
      (!types_.signatureOf(address) || types_.bytesOf(types_.returnType(address)) > abi_.wordSize);
  const bool returned =
      name == abi_.results[0] || second || isSnippet(id) || (abi_.preserved >> name & 1) != 0;
  for (const Snapshot& state : trace.returnStates) {
    const Value& value = state.registers[name];
    const Definition* definition = value.isConstant() ? nullptr : trace.definitionOf(value);
    const bool mayBeKept = definition != nullptr && (definition->kind == Definition::Merge ||
                                                     definition->kind == Definition::CallResult);
    result.kept |= value.id == name || (!returned && mayBeKept && neverWritten(id, name));
    if (value.id == name || !returned) continue;
    graph_.defer([this, id, &value, node = result.node] {
      graph_.flow(termOf(id, value).crossed(isSnippet(id) ? kLocal : kPassed), node);
    });
  }
  return result;
}

// Whether every path through the function and its direct callees may leave the register alone.
bool ProgramFlow::neverWritten(FunctionId id, Register name) {
  const Trace& trace = bodies_[id].trace;
  std::vector<ValueId> pending;
  FlatMap<bool> seen;
  const auto visit = [&](const Value& value) {
    if (seen.insert(value.id, true).second) pending.push_back(value.id);
  };
  for (const Snapshot& state : trace.returnStates) visit(state.registers[name]);
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == name) continue;
    if (value < kFirstDefinedId) return false;
    const Definition& definition = trace.definitions[value];
    if (definition.kind == Definition::Merge) {
      trace.forEachInput(definition, visit);
    } else if (definition.kind == Definition::CallResult && trace.calls[definition.link].callee) {
      visit(definition.a);
    } else {
      return false;
    }
  }
  return true;
}

void ProgramFlow::bindResult(Binding binding, Register name, NodeId to) {
  graph_.defer([=, this] {
    const CallId id = binding.call;
    const CalleeId calleeId = binding.callee;
    Call& call = calls_[id];
    const LibraryModel model = callees_[calleeId].model;
    const bool direct =
        call.caller != kNoFunction && bodies_[call.caller].trace.calls[call.index].callee;
    if (model.kind == LibraryModel::None || name != abi_.results[0]) {
      const Result result = resultOf(calleeId, name);
      if (model.kind == LibraryModel::None) graph_.flow({result.node, {}, binding.crossing()}, to);
      if (result.kept && (direct || name == abi_.results[0])) graph_.flow(argument(id, name), to);
      return;
    }
    if (model.kind == LibraryModel::Allocates || model.kind == LibraryModel::Reallocates) {
      if (!call.block) call.block = objects_.addUnbounded();
      graph_.add(to, {.id = *call.block});
    }
    if (model.kind != LibraryModel::Allocates && model.kind != LibraryModel::Inert &&
        model.kind != LibraryModel::Unwinds) {
      graph_.flow(argument(id, portOf(model.argument)), to);
    }
  });
}

NodeId ProgramFlow::callResult(CallId id, Register name) {
  Call& call = calls_[id];
  const auto [entry, added] = call.results.try_emplace(name);
  if (!added) return entry->second;
  const NodeId node = entry->second = graph_.addNode();
  for (const Binding binding : call.callees) bindResult(binding, name, node);
  if (call.leaves && name == abi_.results[0]) graph_.add(node, {.kind = Pointee::Outside});
  return node;
}

}  // namespace stackcheck
