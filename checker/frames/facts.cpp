#include <algorithm>

#include "checker/frames/interpreter.h"
#include "checker/frames/recover.h"

namespace stackcheck {
namespace {

constexpr size_t kArgumentWords = 10;

KnownValue describe(const CodeMap& code, const Trace& trace, const Value& value) {
  const Abi& abi = code.abi();
  if (value.isConstant()) return {KnownValue::Constant, code.addressOf(value.low)};
  if (value.isStackSlot()) return {KnownValue::StackAddress, static_cast<uint64_t>(value.low)};
  if (const auto found = std::ranges::find(abi.arguments, value.id); found != abi.arguments.end()) {
    return {KnownValue::Argument, static_cast<uint64_t>(found - abi.arguments.begin())};
  }
  const Definition* load = trace.definitionOf(value);
  if (load == nullptr || load->kind != Definition::Load || load->threadLocal) return {};
  const int64_t address = load->a.lowPlus(load->offset);
  if (load->a.isConstant()) return {KnownValue::Loaded, code.addressOf(address)};
  if (!load->a.isStackSlot() || address < abi.callPush()) return {};
  // No callee is given the address of a function's own arguments and then changes them.
  if (load->remembers) return describe(code, trace, load->b);
  return {KnownValue::Argument,
          abi.arguments.size() + static_cast<uint64_t>(address - abi.callPush()) / abi.wordSize};
}

CallFacts describeCall(const CodeMap& code, const Trace& trace, const Snapshot& state) {
  const Abi& abi = code.abi();
  CallFacts call{state.at};
  for (const Slot& slot : state.slots) {
    if (slot.offset < kLaneOffset) call.frame[slot.offset] = describe(code, trace, slot.value);
  }
  for (const Register name : abi.arguments)
    call.arguments.push_back(describe(code, trace, state.registers[name]));
  while (call.arguments.size() < kArgumentWords) {
    const size_t index = call.arguments.size();
    const auto slot = call.frame.find(state.stackOffset + stackArgumentOffset(abi, index));
    const KnownValue untouched =
        state.stackOffset == 0 ? KnownValue{KnownValue::Argument, index} : KnownValue{};
    call.arguments.push_back(slot != call.frame.end() ? slot->second : untouched);
  }
  return call;
}

}  // namespace

FunctionFacts factsOf(const CodeMap& code, Address function,
                      std::span<const KnownValue> arguments) {
  const Routine* routine = code.routineAt(function);
  if (routine == nullptr || !routine->hasCode()) return {};
  const Trace& trace = code.interpreter().interpret(*routine, true, arguments);
  FunctionFacts facts{.threadLocalReads = trace.threadLocalReads,
                      .makesSystemCall = trace.makesSystemCall,
                      .returnsFromException = trace.returnsFromException};
  for (const Snapshot& state : trace.callStates) {
    if (trace.live(state)) facts.calls.push_back(describeCall(code, trace, state));
  }
  for (const StoreEvent& store : trace.stores) {
    if (!trace.live(store) || store.base.isStack()) continue;
    KnownValue target = describe(code, trace, store.base);
    if (target.kind == KnownValue::Constant) {
      target.number = code.addressOf(store.base.lowPlus(store.offset));
    } else if (store.offset != 0) {
      target = {};
    }
    facts.stores.push_back({store.at, target, describe(code, trace, store.value)});
  }
  for (const SystemWriteEvent& write : trace.systemWrites) {
    if (trace.live(write))
      facts.systemWrites.push_back({write.at, write.target, describe(code, trace, write.value)});
  }
  return facts;
}

const std::vector<Address>& systemWriters(const CodeMap& code) { return code.systemWriters(); }

}  // namespace stackcheck
