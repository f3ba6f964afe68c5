// The executor's loads and stores.

#include "checker/frames/executor.h"

namespace stackcheck {
namespace {

// Bounds the cost of copying a state. Slots past it are read back as unknown.
constexpr size_t kMostSlots = 512;
constexpr Address kVectorTableRegister = 0xe000ed08;

}  // namespace

std::optional<uint64_t> Executor::readConstant(Address address, unsigned size) const {
  const Image& image = code_.image();
  if (size > 8) return std::nullopt;
  const bool ownLiteral = extent_.sized && extent_.contains(address);
  return ownLiteral ? image.read(address, size) : image.readConstant(address, size);
}

Value Executor::defineLoad(const Op& op, const Value& base, ValueId id, const Value* remembered) {
  trace_.definitions[id] = {.kind = Definition::Load,
                            .size = op.size,
                            .reg = op.a,
                            .remembers = remembered != nullptr,
                            .threadLocal = (op.flags & Op::kThreadLocal) != 0,
                            .at = site_.at,
                            .offset = op.immediate,
                            .a = base,
                            .b = remembered != nullptr ? *remembered : Value::unknown()};
  return op.size < abi_.wordSize ? Value::of(asUnsigned({}, op.size), id) : Value::unknown(id);
}

Value Executor::load(const Op& op, ValueId id) {
  if (op.dst >= kFirstLane && !detailed_) return {};
  const Value base =
      op.a == abi_.stackPointer ? takeUnfinishedTop().value_or(read(op.a)) : read(op.a);
  if ((op.flags & Op::kThreadLocal) != 0) {
    if (detailed_ && base.isConstant())
      trace_.threadLocalReads.push_back(base.lowPlus(op.immediate));
    return defineLoad(op, base, id);
  }
  if (base.isStackSlot()) return loadSlot(op, base, id);
  if (base.isConstant()) {
    if (const auto number = readConstant(code_.addressOf(base.lowPlus(op.immediate)), op.size)) {
      path_.readsTable |= op.a != kNoRegister;
      return constant(static_cast<int64_t>(*number));
    }
  }
  if (path_.comparedLoad && path_.comparedLoad->base == base &&
      path_.comparedLoad->offset == op.immediate && path_.comparedLoad->size == op.size &&
      path_.comparedLoad->value.has(Value::kChecked)) {
    return path_.comparedLoad->value;
  }
  const Value value = defineLoad(op, base, id);
  if (op.dst >= kFirstTemporary && (base.id != kNoId || base.isConstant())) {
    path_.comparedLoad = {base, op.immediate, op.size, value};
  }
  return value;
}

Value Executor::loadSlot(const Op& op, const Value& base, ValueId id) {
  const int64_t offset = base.lowPlus(op.immediate);
  const Slot* slot = state_.slotAt(offset);
  if (slot == nullptr || slot->size < op.size) {
    const Value value = defineLoad(op, base, id);
    // Kept so that a test of this copy also holds for the next load.
    if (op.dst < kFirstLane && !state_.overlaps(offset, op.size)) writeSlot(offset, op.size, value);
    return value;
  }
  Value value = slot->value;
  if (slot->doubtful) {
    const Value fresh = defineLoad(op, base, id, &value);
    value = op.size < abi_.wordSize ? fresh : doubted(value, id);
    if (slot->size == op.size) writeSlot(offset, op.size, value);
    return value;
  }
  if (op.size >= abi_.wordSize) return value;
  const Range range = asUnsigned(value.number(op.size), op.size);
  if (value.width == 8 && range == value.range() && !value.isStack()) return value;
  Op copy = op;
  copy.kind = OpKind::Copy;
  const uint8_t checked = value.width >= op.size ? value.flags & Value::kChecked : 0;
  if (op.size == 4 && value.id != kNoId && !value.isStack()) {
    return Value::of(range, value.id, checked | Value::kTruncated);
  }
  value = define(id, copy, Value::constant(0), value, range, checked);
  if (slot->size == op.size) writeSlot(offset, op.size, value);
  return value;
}

void Executor::writeSlot(int64_t offset, unsigned size, const Value& value) {
  const bool saved = size == abi_.wordSize &&
                     (value.id == returnId_ ||
                      (value.id < kFirstTemporary && (abi_.preserved >> value.id & 1) != 0));
  bool mixed = true;
  if (state_.slots.size() < kMostSlots || state_.overlaps(offset, size)) {
    mixed = state_.write({offset, value, static_cast<uint8_t>(size), false, saved});
  }
  if (mixed && detailed_) trace_.mixedSlots.push_back(offset);
}

void Executor::store(const Op& op) {
  const Value base = (op.flags & Op::kThreadLocal) != 0 ? Value::unknown() : read(op.a);
  const Value value = op.b == kNoRegister ? Value::unknown() : read(op.b);
  path_.comparedLoad.reset();
  noteConstant(value);
  // The link register also serves as an ordinary one.
  const bool saves = (op.flags & Op::kSave) != 0 && returnAddress().id == returnId_;
  if (!saves) escape(value);
  const auto flags = static_cast<uint8_t>(saves ? op.flags : op.flags & ~Op::kSave);
  if (detailed_) trace_.stores.push_back({site_, base, op.immediate, value, op.size, op.a, flags});

  if ((op.flags & Op::kRepeated) != 0) return storeAnywhere(base, op.immediate, kAllocationGap);
  if (!base.isStackSlot()) {
    if (!base.isStack()) {
      trace_.writesSystemState |=
          base.isConstant() && code_.addressOf(base.lowPlus(op.immediate)) == kVectorTableRegister;
      trace_.savesReturnAddress |= value.id == returnId_;
      trace_.savesStackPointer |= value.isStack() && value.low == stackPointer().low;
    }
    return storeAnywhere(base, op.immediate, op.size);
  }
  const int64_t offset = base.lowPlus(op.immediate);
  touch(base, op.immediate);
  // Outlined code works on its caller's frame. On x86 it is ordinary code changing its arguments.
  if (offset >= 0 && abi_.linkRegister != kNoRegister) trace_.needsCaller = true;
  if (op.b >= kFirstLane && !detailed_) return state_.dropSlots(offset, offset + op.size);
  writeSlot(offset, op.size, value);
}

void Executor::storeAnywhere(const Value& base, int64_t offset, int64_t size) {
  if (base.isStack()) touch(base, offset);
  if (base.isStack() && !base.has(Value::kDoubtful)) {
    // The base of an unknown index may lie anywhere in its object.
    const bool bounded = base.range().bounded();
    state_.doubtSlots(bounded ? base.lowPlus(offset) : kNoLow,
                      bounded ? base.high + offset + size : kLaneOffset);
  } else if (state_.escaped && !base.isConstant()) {
    state_.doubtSlots();
  }
}

void Executor::copyMemory(const Op& op) {
  const Value to = read(op.dst);
  const Value length = operandB(op);
  const Range bytes = length.number(abi_.wordSize);
  path_.comparedLoad.reset();
  if (detailed_) trace_.copies.push_back({site_, to, read(op.a), length});
  storeAnywhere(to, 0, bytes.low >= 0 ? std::min(bytes.high, kAllocationGap) : kAllocationGap);
}

}  // namespace stackcheck
