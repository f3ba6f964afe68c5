// The interpreter's branches, jumps, calls and returns.

#include <algorithm>

#include "checker/frames/interpreter.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

constexpr uint32_t kMostContextDepth = 4;
constexpr size_t kFewestSharedLabels = 12;
// A Cortex-M handler returns by jumping to an address from here up.
constexpr Address kExceptionReturn = 0xffffff00;

}  // namespace

bool Interpreter::transfer(const Op& op) {
  switch (op.kind) {
    case OpKind::Branch:
      return op.a == kNoRegister ? branch(op) : branchOnRegister(op);
    case OpKind::Call:
      return call(op);
    case OpKind::Jump:
      jump(op);
      return false;
    case OpKind::SystemCall:
      after_ = (op.flags & Op::kMayStop) != 0 ? After::Trap : After::SystemCall;
      trace_.makesSystemCall |= after_ == After::SystemCall;
      executor_.enterKernel();
      return true;
    case OpKind::ExceptionReturn:
      returnFromException();
      return false;
    case OpKind::Stop:
      return false;
    default:
      executor_.addCause(CauseKind::Undecoded, "has an instruction that isn't understood");
      return false;
  }
}

Address Interpreter::modeFor(const Op& op) const {
  if (code_.image().target.cortexM) return 1;
  return (op.flags & Op::kKeepsMode) != 0 ? line_.pointer - code_.withoutMode(line_.pointer) : 0;
}

// cbz and its like test a register, and leave the flags as they are.
bool Interpreter::branchOnRegister(const Op& op) {
  const Executor::Path path = executor_.path();
  executor_.compareWithZero(op.a, op.size);
  const bool goesOn = branch(op);
  executor_.resume(path);
  return goesOn;
}

bool Interpreter::branch(const Op& op) {
  const Address target = code_.addressOf(op.immediate) | modeFor(op);
  const FlagStates flags = flags_;
  const Condition onFlags = op.a == kNoRegister ? op.condition : Condition::Unknown;
  if (op.condition == Condition::Always || flags.where(negated(onFlags)).possible == 0) {
    goTo(target, false);
    return false;
  }
  if (flags.where(onFlags).possible == 0) return true;
  blocks_[block_].testsProbe |= executor_.testsProbe();

  State& state = executor_.state();
  const bool plain = context_ == 0 && listing_.isInner(target) && target != routine_->entry;
  if (plain && (!executor_.canNarrow() || op.condition == Condition::Unknown)) {
    flowTo(state, listing_.enter(target), flags);
    return true;
  }
  if (plain && reading_.sketch && executor_.comparesNumbers()) {
    flowTo(state, listing_.enter(target), flags);
    return op.condition <= Condition::NotEqual || executor_.assume(negated(op.condition), state);
  }
  scratch_.assign(state, abi_.registerCount);
  if (plain) {
    if (executor_.assume(op.condition, scratch_)) flowTo(scratch_, listing_.enter(target), flags);
  } else {
    const uint32_t context = context_;
    const Executor::Path path = executor_.path();
    if (executor_.assume(op.condition, state)) goTo(target, false);
    state.assign(scratch_, abi_.registerCount);
    executor_.resume(path);
    context_ = context;
    flags_ = flags;
    after_ = After::Other;
  }
  return executor_.assume(negated(op.condition), state);
}

bool Interpreter::isClean() {
  const Value& top = executor_.stackPointer();
  return top.low == 0 && !top.has(Value::kInexact) &&
         executor_.returnAddress().id == executor_.returnId();
}

Summary Interpreter::summaryOf(Address pointer) {
  const Routine* routine = code_.routineAt(pointer);
  const Summary summary = routine != nullptr ? routine->summary : Summary{};
  dependencies_.push_back(pointer);
  return summary;
}

void Interpreter::goTo(Address pointer, bool computed) {
  const Address address = code_.withoutMode(pointer);
  const Context& context = contexts_[context_];
  if (context_ != 0 &&
      (pointer == context.returnTo || (computed && context.caller.contains(address)))) {
    context_ = context.parent;
  }
  bool local = listing_.isInner(address) &&
               (pointer != routine_->entry || !executor_.returnAddress().isConstant());
  if (!local && code_.routineAt(address) == nullptr && !code_.image().bytesFrom(address).empty()) {
    // Code that no symbol covers is a function of its own if it is entered like one.
    const Extent extent = listing_.extentAround(pointer);
    local = extent.contains(executor_.site().at) ||
            (!code_.inLinkageTable(address) && (extent.sized || !isClean()));
  }
  if (local) return flowTo(executor_.state(), listing_.enter(pointer), flags_);
  enterFunction(pointer);
}

// The address of an undefined weak function, which the program tests for before it calls.
bool Interpreter::isNull(Address pointer) const {
  const Routine* routine = pointer == 0 ? code_.routineAt(0) : nullptr;
  return pointer == 0 && (routine == nullptr || routine->entry != 0);
}

void Interpreter::enterFunction(Address pointer) {
  if (isNull(pointer)) return callThenResume({.dead = true}, {});
  const Routine* routine = code_.routineAt(pointer);
  if (routine != nullptr && routine->kind == Routine::ColdPart) return absorb(pointer);
  const Summary callee = summaryOf(pointer);
  const bool hasCode = !code_.image().bytesFrom(code_.withoutMode(pointer)).empty();
  const bool ownStack = StackPlace::at(executor_.stackPointer().low).region == Region::Own;
  const bool likeCall = isClean() || executor_.returnAddress().isConstant() || !ownStack ||
                        code_.inLinkageTable(pointer) || !callee.returns;
  // A symbol's frame includes that of a second entry point within its size.
  const bool within = listing_.extent().sized &&
                      listing_.extent().contains(code_.withoutMode(pointer)) && routine != routine_;
  const bool absorbs =
      reading_.absorbsCallees && (within || (callee.needsCaller && (callee.small || !isClean())));
  if (hasCode && (absorbs || !likeCall)) return absorb(pointer);
  callThenResume({.callee = pointer}, callee);
}

void Interpreter::absorb(Address pointer) {
  trace_.absorbed.push_back(code_.withoutMode(pointer));
  flowTo(executor_.state(), listing_.enter(pointer), flags_);
}

bool Interpreter::startContext(Address pointer, Register link) {
  const Context wanted{context_, contexts_[context_].depth + 1, line_.following(),
                       listing_.extentAround(line_.pointer)};
  if (wanted.depth > kMostContextDepth ||
      code_.image().bytesFrom(code_.withoutMode(pointer)).empty())
    return false;
  const auto [context, added] =
      contextIds_.try_emplace({context_, wanted.returnTo}, contexts_.size());
  if (added) contexts_.push_back(wanted);
  context_ = context->second;
  flags_ = {};
  executor_.setReturnAddress(link, wanted.returnTo);
  absorb(pointer);
  return true;
}

bool Interpreter::call(const Op& op) {
  const Value value = executor_.operandB(op);
  if (!value.isConstant()) {
    const Definition* source = trace_.definitionOf(value);
    trace_.needsNumbers |=
        source == nullptr || source->kind != Definition::Load || source->a.isStack();
    return recordCall({.pointer = value}, {}, abi_.callPush());
  }
  const Address pointer = code_.addressOf(value.low) | (value.low != 0 ? modeFor(op) : 0);
  const Address address = code_.withoutMode(pointer);
  const Routine* routine =
      listing_.isInner(address) && pointer != routine_->entry ? nullptr : code_.routineAt(address);
  if (isNull(pointer)) return recordCall({.dead = true}, {}, abi_.callPush());

  const bool oddLink = op.dst != abi_.linkRegister;
  const Extent extent = routine == nullptr ? listing_.extentAround(line_.pointer) : Extent{};
  const bool interior = routine == nullptr && (pointer == line_.following() ||
                                               (extent.sized && extent.contains(address)));
  if (interior || (oddLink && code_.inLinkageTable(line_.pointer))) {
    executor_.setReturnAddress(op.dst, line_.following());
    goTo(pointer, false);
    return false;
  }
  const Summary callee = summaryOf(pointer);
  const bool absorbs =
      oddLink || (reading_.absorbsSnippets && isSnippet(routine)) ||
      (callee.needsCaller && callee.small && reading_.absorbsCallees && routine != routine_);
  if (absorbs && startContext(pointer, op.dst)) return false;
  return recordCall({.callee = pointer}, callee, abi_.callPush());
}

// `pushed` is what the call instruction itself pushes; a jump finds the return address in place.
bool Interpreter::recordCall(CallEvent call, const Summary& callee, Bytes pushed) {
  const int64_t top = executor_.stackPointer().low - pushed;
  const StackPlace place = StackPlace::at(top);
  if (place.region == Region::Foreign) {
    executor_.addCause(CauseKind::StackSwitch, "calls on a stack that it loaded from memory");
  }
  after_ = After::Call;
  lastCallee_ = call.callee;
  static_cast<Site&>(call) = executor_.site();
  call.depth = place.depth;
  call.onNewStack = place.region != Region::Own;
  const auto index = static_cast<uint32_t>(trace_.calls.size());
  trace_.calls.push_back(call);
  if (detailed_) trace_.callStates.push_back(executor_.snapshot(top));

  std::vector<ValueId>& ids = blocks_[block_].callIds;
  if (callsInRun_ == ids.size()) ids.push_back(trace_.allocate(executor_.idsPerCall()));
  if (pushed != abi_.callPush()) executor_.moveStackPointer(abi_.callPush());
  executor_.finishCall(callee, ids[callsInRun_++], index);
  flags_ = {};
  if (line_.isCall) {
    if (const LandingPad* pad = landingPadAt(executor_.site().at)) reachLandingPad(*pad);
  }
  return callee.returns;
}

void Interpreter::callThenResume(CallEvent call, const Summary& callee) {
  const Value back = executor_.returnAddress();
  const bool ownStack = StackPlace::at(executor_.stackPointer().low).region == Region::Own;
  call.tail = !back.isConstant();
  if (!recordCall(call, callee, 0)) return;
  if (back.isConstant() && back.low != 0) {
    if (const LandingPad* pad = landingPadAt(code_.withoutMode(code_.addressOf(back.low)) - 1))
      reachLandingPad(*pad);
    goTo(code_.addressOf(back.low), false);
  } else if (ownStack && back.id == executor_.returnId()) {
    recordReturn();
  } else if (ownStack && !back.isConstant()) {
    leaveOddly(CauseKind::Jump, "jumps to a function that will return to an unknown address");
  }
}

const LandingPad* Interpreter::landingPadAt(Address address) const {
  const std::span<const LandingPad> pads =
      listing_.extent().contains(address) ? landingPads_ : code_.image().landingPads;
  const auto next = std::ranges::upper_bound(pads, address, {}, &LandingPad::begin);
  return next != pads.begin() && address < std::prev(next)->end ? &*std::prev(next) : nullptr;
}

void Interpreter::reachLandingPad(const LandingPad& pad) {
  const Address pointer = pad.pad | (line_.pointer - code_.withoutMode(line_.pointer));
  const auto registers = executor_.state().registers;
  const Value& top = registers[abi_.stackPointer];
  executor_.catchException();
  executor_.stackPointer() = Value::of(Range::of(top.low + pad.argumentBytes), kNoId, top.flags);
  const uint32_t context =
      std::exchange(context_, listing_.extent().contains(pad.begin) ? 0 : context_);
  flowTo(executor_.state(), listing_.enter(pointer), {});
  context_ = context;
  executor_.state().registers = registers;
}

void Interpreter::recordReturn() {
  const Value& top = executor_.stackPointer();
  if (StackPlace::at(top.low).region != Region::Own) {
    return leaveOddly(CauseKind::StackSwitch, "returns on another stack");
  }
  if (top.has(Value::kInexact)) {
    return leaveOddly(CauseKind::StackPointer,
                      "returns with a stack pointer that depends on the path");
  }
  ReturnEvent event{executor_.site(), top.low - abi_.callPush()};
  const State& state = executor_.state();
  for (Register name = 0; name < abi_.registerCount; ++name) {
    const ValueId id = state.registers[name].id;
    if ((abi_.preserved >> name & 1) != 0 && id != name && name != abi_.stackPointer &&
        name != abi_.globalPointer) {
      event.clobbered |= RegisterSet{1} << name;
    }
    // i386 code learns its own address this way.
    trace_.needsCaller |= id == kPushedReturnId && listing_.size() <= 2;
  }
  trace_.returns.push_back(event);
  if (detailed_) trace_.returnStates.push_back(executor_.snapshot(top.low));
}

void Interpreter::leaveOddly(CauseKind kind, const char* message) {
  executor_.addCause(kind, message);
  trace_.causes.back().leaves = true;
}

// A constant index that has failed its range check leads to no entry of the table.
bool Interpreter::missesTable(const Value& target) {
  return executor_.state().impossible && (target.id != kNoId || executor_.path().readsTable) &&
         code_.routineAt(code_.addressOf(target.low)) == nullptr;
}

void Interpreter::jump(const Op& op) {
  const Value value = executor_.operandB(op);
  if (value.id == executor_.returnId()) return recordReturn();
  if (value.isConstant()) {
    const Address pointer = code_.addressOf(value.low);
    if (code_.image().target.cortexM && pointer >= kExceptionReturn) {
      transfer({.kind = OpKind::ExceptionReturn});
    } else if (isNull(pointer)) {
      callThenResume({.dead = true}, {});
    } else if (!missesTable(value)) {
      goTo(pointer | modeFor(op), true);
    }
    return;
  }
  Block& block = blocks_[block_];
  if (std::exchange(block.jumpAt, line_.pointer) == 0) jumps_.emplace_back(block_, modeFor(op));
  block.jump = value;
  block.jumpsClean = isClean();
  if (block.targets) followTargets(value, *block.targets);
}

void Interpreter::reachLabels(const std::vector<Address>& labels) {
  const uint32_t context = context_;
  // In an interpreter every case ends by jumping to any other. They meet once, not once for each.
  if (labels.size() >= kFewestSharedLabels && blocks_[block_].key.table == 0 && !flags_.matters) {
    const auto [table, added] = tableIds_.try_emplace(labels, sharedTables_.size() + 1, block_);
    if (added) sharedTables_.push_back(&table->first);
    const auto [number, firstJump] = table->second;
    const BlockKey meeting{listing_.enter(labels[0]), context, {}, number};
    if (firstJump != block_ && blocks_.flow(executor_.state(), meeting, block_, line_.pointer))
      return;
  }
  for (const Address label : labels) {
    const Context& inner = contexts_[context];
    const bool leaves = label == inner.returnTo || inner.caller.contains(code_.withoutMode(label));
    context_ = context != 0 && leaves ? inner.parent : context;
    flowTo(executor_.state(), listing_.enter(label), flags_);
  }
  context_ = context;
  steps_ += labels.size();
}

void Interpreter::followTargets(const Value& value, const JumpTargets& targets) {
  const uint32_t context = context_;
  reachLabels(targets.labels);
  trace_.codeConstants.append_range(targets.functions);
  if (targets.returns) recordReturn();
  if (!targets.pointer && !targets.unknown && targets.functions.empty()) return;

  const Region region = StackPlace::at(executor_.stackPointer().low).region;
  const Value back = executor_.returnAddress();
  const bool throughLink = back.id == value.id && abi_.linkRegister != kNoRegister;
  const Definition* source = trace_.definitionOf(value);
  if (region == Region::Foreign || executor_.retractUnwinding()) {
    resumesContext_ = true;
  } else if (throughLink && code_.image().target.cortexM && source != nullptr &&
             source->kind == Definition::Load && !source->a.isStack()) {
    // A scheduler returns from its handler with the EXC_RETURN that it saved for the next task.
    transfer({.kind = OpKind::ExceptionReturn});
  } else if (targets.unknown || (targets.sum && (!isClean() || !takenLabels().empty()))) {
    leaveOddly(CauseKind::Jump, "jumps to an address that it computes");
  } else {
    const Address returnTo = back.isConstant() ? code_.addressOf(back.low) : 0;
    const bool calls =
        returnTo != 0 && (returnTo == line_.following() || returnTo == contexts_[context].returnTo);
    // With no frame, nothing tells a computed goto from a tail call, so it is taken for both.
    const bool mayGoTo = targets.pointer && !calls && (!isClean() || trace_.frame == 0);
    const std::vector<Address> labels = mayGoTo ? takenLabels() : std::vector<Address>{};
    reachLabels(labels);
    if (calls || isClean() || region == Region::Fresh || (labels.empty() && returnTo != 0)) {
      // A thunk that jumps to whatever some register holds.
      trace_.needsCaller |=
          value.id < kFirstTemporary && std::ranges::count(abi_.arguments, value.id) == 0;
      callThenResume({.pointer = value}, {});
    } else if (!targets.pointer && !targets.labels.empty()) {
      // Some cases of the switch have symbols or unwind entries of their own.
      for (const Address pointer : targets.functions) absorb(pointer);
    } else if (labels.size() < 2 || !targets.functions.empty()) {
      // One label alone is more likely a number that looks like an address.
      leaveOddly(CauseKind::Jump, "jumps to an unknown address with its frame still open");
    }
  }
}

bool Interpreter::isLabel(Address pointer, Address jumpAt, uint32_t context) const {
  const Address address = code_.withoutMode(pointer);
  if (abi_.hasThumbBit ? address == pointer && address % 4 != 0 : address % abi_.codeAlignment != 0)
    return false;
  if (pointer == contexts_[context].returnTo) return context != 0;
  const Extent extent = listing_.extentAround(pointer);
  const Routine* owner =
      extent.begin == code_.withoutMode(routine_->entry) ? routine_ : code_.routineAt(extent.begin);
  if (owner == nullptr || !extent.contains(address) || listing_.splitsInstruction(pointer))
    return false;
  if (owner->kind == Routine::ColdPart) return true;
  const bool own = owner == routine_ || extent.contains(code_.withoutMode(jumpAt)) ||
                   contexts_[context].caller.contains(address);
  return own && address != extent.begin && code_.image().mappingAt(address) != Mapping::Data;
}

// The labels of this function whose addresses are taken, for `goto *pointer`.
std::vector<Address> Interpreter::takenLabels() const {
  const Extent extent = listing_.extentAround(line_.pointer);
  if (!extent.sized) return {};
  const std::vector<Address>& stored = code_.storedPointers();
  std::vector<Address> labels(std::ranges::lower_bound(stored, extent.begin),
                              std::ranges::lower_bound(stored, extent.end));
  std::ranges::copy_if(trace_.codeConstants, std::back_inserter(labels),
                       [&](Address pointer) { return extent.contains(pointer); });
  std::erase_if(labels, [&](Address pointer) {
    return !code_.mayBeCode(pointer) || !isLabel(pointer, line_.pointer, 0);
  });
  sortUnique(labels);
  return labels;
}

}  // namespace stackcheck
