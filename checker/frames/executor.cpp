#include "checker/frames/executor.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace stackcheck {
namespace {

int64_t laneOffset(Register lane) { return kLaneOffset + int64_t{lane} * 8; }

}  // namespace

Executor::Executor(const CodeMap& code, Trace& trace)
    : code_(code),
      abi_(code.abi()),
      trace_(trace),
      returnId_(abi_.linkRegister == kNoRegister ? kPushedReturnId : abi_.linkRegister) {}

void Executor::startFunction(Address entry, Extent extent, bool detailed) {
  extent_ = extent;
  detailed_ = detailed;
  decidesBranches_ = false;
  probeLimit_ = {};
  for (Register name = 0; name < abi_.registerCount; ++name) {
    state_.registers[name] = Value::unknown(name);
  }
  state_.slots.clear();
  state_.escaped = state_.impossible = false;
  stackPointer() = Value::of(Range::of(0), kNoId, Value::kStack);
  if (abi_.linkRegister == kNoRegister) writeSlot(0, abi_.wordSize, Value::unknown(returnId_));
  if (const std::optional<Address> pointer = code_.globalPointer()) {
    state_.registers[abi_.globalPointer] = constant(static_cast<int64_t>(*pointer));
  }
  const std::optional<Address> table = code_.image().globalOffsetTable;
  if (table && code_.image().target.machine == Machine::I386 && code_.inLinkageTable(entry)) {
    constexpr Register kEbx = 3;
    state_.registers[kEbx] = constant(static_cast<int64_t>(*table));
    state_.registers[kEbx].id = kEbx;
  }
}

void Executor::setArgument(size_t index, uint64_t number) {
  decidesBranches_ = true;
  const Value value = constant(static_cast<int64_t>(number));
  if (index < abi_.arguments.size()) {
    state_.registers[abi_.arguments[index]] = value;
  } else {
    writeSlot(stackArgumentOffset(abi_, index), abi_.wordSize, value);
  }
}

void Executor::startRun(const State& state, uint32_t run) {
  state_.assign(state, abi_.registerCount);
  site_.run = run;
  path_.clear();
}

Value Executor::read(Register name) const {
  if (name < kRegisterCount) return state_.registers[name];
  if (name == kNoRegister) return Value::constant(0);
  const Slot* lane = detailed_ ? state_.slotAt(laneOffset(name)) : nullptr;
  return lane != nullptr ? lane->value : Value::unknown();
}

void Executor::write(Register name, const Value& value) {
  if (name == abi_.stackPointer) {
    setStackPointer(value);
  } else if (name < kRegisterCount) {
    state_.registers[name] = value;
    if (name >= kFirstTemporary) return;
    noteConstant(value);
    if (value.isStackSlot() && value.low < stackPointer().low)
      path_.unusedBelow |= RegisterSet{1} << name;
  } else if (name != kNoRegister) {
    escape(value);
    noteConstant(value);
    if (!detailed_) return;
    if (value.id == kNoId && !value.isConstant() && !value.isStack()) {
      state_.dropSlots(laneOffset(name), laneOffset(name) + 1);
    } else {
      state_.write({laneOffset(name), value, 1});
    }
  }
}

Value Executor::constant(int64_t number) const {
  return Value::constant(abi_.wordSize == 4 ? static_cast<int32_t>(number) : number);
}

Value Executor::operandB(const Op& op) const {
  return op.b == kNoRegister ? constant(op.immediate) : read(op.b);
}

// Arm code gets an address from a literal, from the PC, or with movt. Where firmware starts at
// address 0, other ways to make a constant often give that of a function by chance.
bool Executor::isSurelyNumber(const Value& value) const {
  if (!abi_.hasThumbBit || value.low > kLargestImmediate || (op_->flags & Op::kFromHere) != 0)
    return false;
  if (op_->kind == OpKind::Load) return op_->a == abi_.stackPointer;
  if (op_->kind == OpKind::Copy || op_->kind == OpKind::Store)
    return op_->b == kNoRegister || op_->b < kFirstTemporary;
  // Thumb-1 makes a number with one shift, and an address in execute-only code with three.
  int shifts = 0;
  const Value* part = &value;
  for (int step = 0; step < 3 && part->isConstant() && part->id >= kFirstDefinedId; ++step) {
    const Definition& made = trace_.definitions[part->id];
    if (made.kind != Definition::Operation ||
        (made.op != OpKind::Add && made.op != OpKind::ShiftLeft) || !made.b.isConstant() ||
        made.b.low > 0xff)
      return false;
    shifts += made.op == OpKind::ShiftLeft;
    part = &made.a;
  }
  return part != &value && shifts <= 1 && part->id == kNoId && part->isConstant() &&
         part->low <= 0xff;
}

void Executor::noteConstant(const Value& value) {
  if (value.isConstant() && code_.nearCode(code_.addressOf(value.low)) && !isSurelyNumber(value)) {
    trace_.codeConstants.push_back(code_.addressOf(value.low));
  }
}

// Words are kept signed, so that a negative size in a register is negative.
Range Executor::fitted(Range range, unsigned size) const {
  if (size < abi_.wordSize) return asUnsigned(range, size);
  if (abi_.wordSize == 8) return range;
  if (!range.bounded()) return range.low >= 0 && range.low <= INT32_MAX ? range : Range{};
  range = asSigned(range, 4);
  return range.span() == UINT32_MAX ? Range{} : range;
}

Value Executor::define(ValueId id, const Op& op, const Value& a, const Value& b, Range range,
                       uint8_t flags) {
  trace_.definitions[id] = {.kind = Definition::Operation,
                            .op = op.kind,
                            .size = op.size,
                            .at = site_.at,
                            .a = a,
                            .b = b};
  return Value::of(range, id, flags);
}

Value Executor::doubted(const Value& value, ValueId id) const {
  // A small number is more likely an index than the address of a table.
  constexpr Address kLowestTable = 256;
  const bool mayBeTable =
      value.stride == 0 && value.width == 8 && code_.addressOf(value.low) >= kLowestTable;
  if (!value.isStack() && !mayBeTable) return Value::unknown(id);
  return Value::of(value.range(), id,
                   (value.flags & (Value::kStack | Value::kInexact)) | Value::kDoubtful);
}

void Executor::execute(const Op& op, ValueId id) {
  op_ = &op;
  if (path_.unusedBelow != 0) {
    for (const Register name : {op.a, op.b, op.dst}) {
      if (name < kFirstTemporary) path_.unusedBelow &= ~(RegisterSet{1} << name);
    }
  }
  switch (op.kind) {
    case OpKind::Copy:
      // RISC-V's auipc gives an address near its own, which points at nothing until it is added to.
      if (abi_.globalPointer != kNoRegister && op.b == kNoRegister && op.dst < kFirstTemporary &&
          op.dst != abi_.stackPointer && site_.at % 4096 != 0 &&
          (op.immediate - site_.at) % 4096 == 0) {
        state_.registers[op.dst] = operandB(op);
        return;
      }
      return write(op.dst, op.size >= abi_.wordSize ? operandB(op) : resize(op, id));
    case OpKind::SignExtend:
      return write(op.dst, resize(op, id));
    case OpKind::Select:
      return write(op.dst, select(op, id));
    case OpKind::Mix:
      if (op.dst >= kFirstLane && !detailed_) return escape(read(op.a)), escape(operandB(op));
      [[fallthrough]];
    default:
      return write(op.dst, calculate(op, id));
    case OpKind::Unknown:
      trace_.definitions[id].kind = Definition::Opaque;
      return write(op.dst, op.dst >= kFirstLane
                               ? Value::unknown()
                               : Value::of(fitted({}, op.size != 0 ? op.size : 8), id));
    case OpKind::Load:
      return write(op.dst, load(op, id));
    case OpKind::Store:
      return store(op);
    case OpKind::CopyMemory:
      return copyMemory(op);
    case OpKind::Compare:
      path_.comparison = {read(op.a), operandB(op), op.size};
      return;
    case OpKind::ChangeFlags:
      return path_.comparison.reset();
    case OpKind::WriteSystem:
      escape(read(op.a));
      trace_.writesSystemState = true;
      if (!detailed_) return;
      return trace_.systemWrites.push_back(
          {site_, static_cast<SystemRegister>(op.immediate), read(op.a)});
  }
}

Value Executor::calculate(const Op& op, ValueId id) {
  const Value a = read(op.a);
  const Value b = operandB(op);
  const bool adds = op.kind == OpKind::Add || op.kind == OpKind::Subtract;
  // A move by another name.
  const bool keepsAtZero =
      adds ||
      llvm::is_contained({OpKind::Or, OpKind::Xor, OpKind::ShiftLeft, OpKind::ShiftRight}, op.kind);
  if (keepsAtZero && b.isConstant() && b.low == 0 && op.size >= abi_.wordSize) {
    return a;
  }
  if (a.isStack() || b.isStack() || op.kind == OpKind::ShiftLeft) {
    if (const std::optional<Value> result = calculateOnStack(op, a, b, id)) return *result;
    escape(a);
    escape(b);
  }
  // An import's address may be moved and aligned, but it is no number.
  const bool moves = op.kind == OpKind::Add || op.kind == OpKind::Or ||
                     (op.kind == OpKind::And && b.low < 0) ||
                     (op.kind == OpKind::Subtract && !isImport(b));
  if (op.kind == OpKind::Mix || (!moves && (isImport(a) || isImport(b)))) {
    return define(id, op, a, b, {});
  }
  Range left = a.number(op.size);
  if (a.width < op.size && b.isConstant()) {
    // The op may discard the bytes of which nothing is known.
    const unsigned bits = 8U * a.width;
    const bool masks = op.kind == OpKind::And && b.low >= 0 && b.low >> bits == 0;
    const bool shiftsOut = op.kind == OpKind::ShiftLeft && b.low >= 8 * op.size - bits;
    if (masks || shiftsOut) left = asUnsigned(a.range(), a.width);
  }
  Range result = compute(op.kind, left, b.number(op.size), op.size);
  // Two shifts cut out a field and scale it.
  const Definition* first = op.kind == OpKind::ShiftRight && result.low == 0 && b.isConstant()
                                ? trace_.definitionOf(a)
                                : nullptr;
  if (first != nullptr && first->kind == Definition::Operation && first->op == OpKind::ShiftLeft &&
      first->b.isConstant() && first->b.low > b.low && first->b.low < 8 * op.size &&
      first->size == op.size) {
    result = compute(OpKind::And, result, Range::of(-(int64_t{1} << (first->b.low - b.low))), 8);
  }
  return define(id, op, a, b, fitted(result, op.size));
}

// Compilers compare a 32-bit value in one register and index with its extension in another, so the
// two keep one name.
Value Executor::resize(const Op& op, ValueId id) {
  const Value b = operandB(op);
  if (op.size >= abi_.wordSize) return b;
  escape(b);
  const Range low = b.number(op.size);
  const Range range = op.kind == OpKind::Copy ? asUnsigned(low, op.size) : asSigned(low, op.size);
  const uint8_t checked = b.width >= op.size ? b.flags & Value::kChecked : 0;
  if (op.size == 4 && b.id != kNoId && !b.isStack()) {
    return Value::of(range, b.id, checked | Value::kTruncated);
  }
  return define(id, op, Value::constant(0), b, range, checked);
}

Value Executor::select(const Op& op, ValueId id) {
  Value a = read(op.a);
  Value b = operandB(op);
  const auto narrowed = [&](const Value& value, Condition condition) {
    const Range range = value.number(op.size);
    if (!path_.comparison || value.id == kNoId || path_.comparison->size < op.size) return range;
    const Value& left = path_.comparison->a;
    const Value& right = path_.comparison->b;
    const unsigned size = path_.comparison->size;
    if (value.has(Value::kTruncated) && size > 4) return range;
    if (value.id == left.id) return narrow(range, condition, right.number(size), size);
    if (value.id == right.id) return narrow(range, swapped(condition), left.number(size), size);
    return range;
  };
  if (a.isStack() && b.isStack() && op.size >= abi_.wordSize) {
    return define(id, op, a, b, hull(a.range(), b.range()), a.flags | b.flags);
  }
  escape(a);
  escape(b);
  const Range either = hull(narrowed(a, op.condition), narrowed(b, negated(op.condition)));
  return define(id, op, a, b, fitted(either, op.size));
}

bool Executor::assume(Condition condition, State& state) {
  if (!path_.comparison || condition >= Condition::Always) return true;
  const auto& [a, b, size] = *path_.comparison;
  if (a.isStack() && b.isStack()) return assumeOfStack(condition, state);
  if (a.isConstant() && b.isConstant()) {
    const bool possible = holds(a.low, condition, b.low, size).value_or(true);
    state.impossible |= !possible;
    return possible || !decidesBranches_;
  }
  narrowHolders(state, a, condition, b);
  narrowHolders(state, b, swapped(condition), a);
  return true;
}

void Executor::narrowHolders(State& state, const Value& value, Condition condition,
                             const Value& other) {
  if (value.id == kNoId || value.isConstant() || value.isStack()) return;
  const unsigned size = path_.comparison->size;
  const Range limit = other.number(size);
  if (!limit.bounded() || isImport(other)) return;
  const auto narrowOne = [&](Value& holder) {
    if (holder.id != value.id || holder.isConstant() || holder.isStack()) return;
    const Range before = holder.number(size);
    const Range after = narrow(before, condition, limit, size);
    if (after == asSigned(before, size) || after == asUnsigned(before, size)) return;
    const bool truncated = (holder.flags | value.flags) & Value::kTruncated;
    // What holds of all eight bytes of one copy holds of four bytes of another.
    if (truncated && size > 4 && (after.low < 0 || after.high > INT32_MAX)) return;
    const unsigned width = truncated ? std::min(size, 4U) : size;
    Value result = Value::of(after, holder.id, holder.flags & Value::kTruncated);
    const Range whole = holder.number(8);
    if (width >= abi_.wordSize) {
      result = Value::of(fitted(after, width), holder.id, result.flags);
    } else if (whole == asUnsigned(whole, width)) {
      result = Value::of(asUnsigned(after, width), holder.id, result.flags);
    } else if (whole == asSigned(whole, width)) {
      result = Value::of(asSigned(after, width), holder.id, result.flags);
    } else {
      result.width = static_cast<uint8_t>(width);
    }
    const bool boundsAbove = condition != Condition::NotEqual && after.high <= limit.high;
    if (boundsAbove || holder.has(Value::kChecked)) result.flags |= Value::kChecked;
    holder = result;
  };
  for (Register name = 0; name < abi_.registerCount; ++name) narrowOne(state.registers[name]);
  for (Slot& slot : state.slots) narrowOne(slot.value);
  if (path_.comparedLoad && &state == &state_) narrowOne(path_.comparedLoad->value);
}

Value Executor::returnAddress() const {
  if (abi_.linkRegister != kNoRegister) return state_.registers[abi_.linkRegister];
  const Slot* slot = state_.slotAt(state_.registers[abi_.stackPointer].low);
  return slot != nullptr && !slot->doubtful ? slot->value : Value::unknown();
}

void Executor::setReturnAddress(Register link, Address pointer) {
  const Value value = constant(static_cast<int64_t>(pointer));
  if (link != kNoRegister) {
    state_.registers[link] = value;
    return;
  }
  moveStackPointer(-abi_.callPush());
  state_.write({stackPointer().low, value, static_cast<uint8_t>(abi_.wordSize), false, true});
}

void Executor::finishCall(const Summary& callee, ValueId firstId, uint32_t callIndex) {
  touchArguments();
  path_.clear();
  const RegisterSet all = ~RegisterSet{0} >> (32 - abi_.registerCount);
  RegisterSet changed = all & (~abi_.preserved | callee.clobbered);
  if (abi_.globalPointer != kNoRegister) changed &= ~(RegisterSet{1} << abi_.globalPointer);
  for (; changed != 0; changed &= changed - 1) {
    const auto name = static_cast<Register>(std::countr_zero(changed));
    Value& value = state_.registers[name];
    // Hand-written code keeps its return address in a register that it knows the callee to spare.
    if (value.id == returnId_ && name != abi_.linkRegister && name != abi_.results[0]) continue;
    if (!value.has(Value::kDoubtful)) escape(value);
    const ValueId id = detailed_ ? firstId + name : kNoId;
    if (detailed_) {
      trace_.definitions[id] = {.kind = Definition::CallResult,
                                .reg = name,
                                .link = callIndex,
                                .at = site_.at,
                                .a = value};
    }
    // A compiler that has seen the callee keeps values in the registers that it leaves alone.
    const bool surelyChanged =
        name == abi_.results[0] || name == abi_.linkRegister || (callee.clobbered >> name & 1) != 0;
    value = surelyChanged ? Value::unknown(id) : doubted(value, id);
  }
  for (size_t result = 0; !detailed_ && result < abi_.results.size(); ++result) {
    if (state_.registers[abi_.results[result]].id == returnId_) continue;
    state_.registers[abi_.results[result]].id = firstId + static_cast<ValueId>(result);
    trace_.definitions[firstId + result].kind = Definition::CallResult;
  }
  if (callee.returnsTwice) state_.escaped = trace_.callsReturningTwice = true;
  const int64_t top = stackPointer().low;
  state_.dropSlots(top - kAllocationGap / 2, top);
  if (state_.escaped) state_.doubtSlots();
  if (callee.stackChange != 0) moveStackPointer(callee.stackChange);
}

void Executor::catchException() {
  for (Register name = 0; name < abi_.registerCount; ++name) {
    if ((abi_.preserved >> name & 1) == 0) state_.registers[name] = Value::unknown();
  }
}

void Executor::enterKernel() {
  path_.clear();
  // The result register may have held an address, and is overwritten by now.
  state_.escaped = true;
  state_.doubtSlots();
}

Snapshot Executor::snapshot(int64_t stackOffset) const {
  const auto first = state_.registers.begin();
  return {site_, stackOffset, {first, first + abi_.registerCount}, state_.slots};
}

}  // namespace stackcheck
