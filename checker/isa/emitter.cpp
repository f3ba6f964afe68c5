#include "checker/isa/emitter.h"

#include <algorithm>

namespace stackcheck::isa {

// As operand A, where no register means 0.
Register Emitter::inRegister(Value value) {
  return value.isConstant() && !value.isZero() ? copy(kScratch, value).reg : value.reg;
}

void Emitter::append(Op op, Value b) {
  if (op.size == 0) op.size = word_;
  op.b = b.reg;
  op.immediate = b.constant;
  if (b.relative) op.flags |= kRelative;
  ops_.push_back(op);
}

Value Emitter::emit(OpKind kind, Register dst, Value a, Value b, unsigned size) {
  if (dst == kNoRegister) return {};
  if (dst == abi_.stackPointer && (kind == OpKind::Mix || kind == OpKind::Unknown)) unsupported();
  append({.kind = kind, .size = static_cast<uint8_t>(size), .dst = dst, .a = inRegister(a)}, b);
  return in(dst);
}

Value Emitter::copy(Register dst, Value value, unsigned size) {
  const bool changesNothing = dst == value.reg && (size == 0 || size == word_);
  return changesNothing ? in(dst) : emit(OpKind::Copy, dst, {}, value, size);
}

Value Emitter::add(Register dst, Value a, Value b, unsigned size) {
  if (a.isConstant()) std::swap(a, b);
  if (a.isConstant() && !(a.relative && b.relative)) {
    return copy(dst, {kNoRegister, a.constant + b.constant, a.relative || b.relative}, size);
  }
  return b.isZero() ? copy(dst, a, size) : emit(OpKind::Add, dst, a, b, size);
}

Value Emitter::shiftLeft(Register dst, Value value, int64_t bits, unsigned size) {
  return bits == 0 ? value : emit(OpKind::ShiftLeft, dst, value, constant(bits), size);
}

Value Emitter::extend(Register dst, Value value, unsigned size, bool isSigned) {
  if (size >= word_) return copy(dst, value);
  if (isSigned) return emit(OpKind::SignExtend, dst, {}, value, size);
  if (size == 4) return copy(dst, value, size);
  return emit(OpKind::And, dst, value, constant((int64_t{1} << 8 * size) - 1));
}

Value Emitter::mix(Register dst, Value a, Value b) {
  if (a.isConstant()) std::swap(a, b);
  return a.isZero() && b.isZero() ? unknown(dst) : emit(OpKind::Mix, dst, a, b);
}

Value Emitter::unknown(Register dst, unsigned size) {
  return emit(OpKind::Unknown, dst, {}, {}, size);
}

void Emitter::select(Register dst, Condition condition, Value a, Value b, unsigned size) {
  if (condition == Condition::Always) {
    copy(dst, a, size);
  } else if (dst != kNoRegister) {
    emit(OpKind::Select, dst, a, b, size);
    ops_.back().condition = condition;
  }
}

void Emitter::compare(Value a, Value b, unsigned size) {
  append({.kind = OpKind::Compare, .size = static_cast<uint8_t>(size), .a = inRegister(a)}, b);
}

Value Emitter::load(Register dst, Place place, unsigned size) {
  if (dst == kNoRegister) return {};
  append({.kind = OpKind::Load,
          .size = static_cast<uint8_t>(size),
          .dst = dst,
          .a = place.base,
          .flags = place.flags},
         constant(place.offset));
  return in(dst);
}

void Emitter::store(Place place, Value value, unsigned size) {
  const Register source = value.isConstant() ? copy(kScratch, value).reg : value.reg;
  clobber(place, size == 0 ? word_ : size);
  ops_.back().b = source;
}

void Emitter::clobber(Place place, unsigned size) {
  constexpr unsigned kMostAtOnce = 128;
  for (unsigned done = 0; done < size; done += kMostAtOnce) {
    append({.kind = OpKind::Store,
            .size = static_cast<uint8_t>(std::min(kMostAtOnce, size - done)),
            .a = place.base,
            .flags = place.flags},
           constant(place.offset + done));
  }
}

Place Emitter::somewhereFrom(Value base) { return at(add(kAddress, base, unknown(kOperand))); }

void Emitter::loadRegister(Reg reg, Place place, unsigned size, bool isSigned) {
  if (reg.kind != Reg::Vector) {
    const Value loaded = load(reg.number, place, size);
    if (isSigned && size < reg.size) {
      extend(reg.number, loaded, size, true);
      copy(reg.number, loaded, reg.size);
    }
    return;
  }
  for (unsigned index = 0; index * word_ < size; ++index) {
    const Register dst = lane(reg, index % kLanesPerVector);
    const bool shared = index >= kLanesPerVector;
    load(shared ? kScratch : dst, place + index * word_, std::min(size, word_));
    if (shared) mix(dst, in(dst), in(kScratch));
  }
}

void Emitter::storeRegister(Place place, Reg reg, unsigned size) {
  if (reg.kind != Reg::Vector) return store(place, in(reg.number), size);
  for (unsigned index = 0; index * word_ < size; ++index) {
    Value value = in(lane(reg, index % kLanesPerVector));
    if (index >= kLanesPerVector) value = mix(kScratch, value);
    store(place + index * word_, value, std::min(size, word_));
  }
}

unsigned Emitter::laneCount(Reg vector) const {
  return std::clamp(vector.size / word_, 1U, kLanesPerVector);
}

void Emitter::copyVector(Reg to, Reg from) {
  for (unsigned index = 0; index < laneCount(to); ++index) {
    copy(lane(to, index), in(lane(from, index)));
  }
}

void Emitter::fillLanes(Reg vector, Value value, unsigned first) {
  for (unsigned index = first; index < laneCount(vector); ++index) copy(lane(vector, index), value);
}

Value Emitter::blendRegister(Value blend, Reg reg) {
  if (reg.kind != Reg::General && reg.kind != Reg::Vector) return blend;
  const unsigned count = reg.kind == Reg::Vector ? laneCount(reg) : 1;
  for (unsigned index = 0; index < count; ++index) {
    const Value part = in(lane(reg, index));
    blend = blend.isZero() ? part : mix(kData, blend, part);
  }
  return blend;
}

Value Emitter::blendMemory(Value blend, Place place, unsigned size) {
  for (unsigned done = 0; done < size; done += word_) {
    const Value part =
        load(blend.isZero() ? kData : kScratch, place + done, std::min(size - done, word_));
    blend = blend.isZero() ? part : mix(kData, blend, part);
  }
  return blend;
}

void Emitter::spread(Reg reg, Value blend, bool keepsOld) {
  if (reg.kind == Reg::Pc || reg.kind == Reg::Unsupported) return unsupported();
  if (reg.kind == Reg::Flags) return append(OpKind::ChangeFlags);
  if (reg.kind != Reg::General && reg.kind != Reg::Vector) return;
  if (reg.kind == Reg::General && blend.isZero() && !keepsOld)
    return void(unknown(reg.number, reg.size));
  const unsigned count = reg.kind == Reg::Vector ? laneCount(reg) : 1;
  for (unsigned index = 0; index < count; ++index) {
    const Register dst = lane(reg, index);
    mix(dst, blend, keepsOld ? in(dst) : Value{});
  }
}

void Emitter::spread(Place place, unsigned size, Value blend, bool keepsOld) {
  if (blend.isZero() && !keepsOld) return clobber(place, size);
  if (!keepsOld) mix(kScratch, blend);
  for (unsigned done = 0; done < size; done += word_) {
    const unsigned part = std::min(size - done, word_);
    if (keepsOld) mix(kScratch, load(kScratch, place + done, part), blend);
    store(place + done, in(kScratch), part);
  }
}

void Emitter::branch(Condition condition, Value target) {
  append({.kind = OpKind::Branch, .condition = condition}, target);
}

void Emitter::jump(Value target, uint8_t flags) {
  append({.kind = target.isConstant() ? OpKind::Branch : OpKind::Jump, .flags = flags}, target);
}

void Emitter::call(Register link, Value target, uint8_t flags) {
  append({.kind = OpKind::Call, .dst = link, .flags = flags}, target);
}

void Emitter::writeSystem(SystemRegister target, Value value) {
  append({.kind = OpKind::WriteSystem, .a = inRegister(value)}, constant(static_cast<int>(target)));
}

}  // namespace stackcheck::isa
