// x86's vector moves, and whatever else touches memory with no rule of its own. x86.h has the
// primer.
#include <algorithm>

#include "checker/isa/x86.h"

namespace stackcheck::isa {

// The bytes that an instruction with no rule writes to its memory operand.
unsigned X86Translator::storeSize() const {
  const auto source = std::ranges::find(in_.operands, Reg::Vector, [](const Operand& operand) {
    return operand.isMemory ? Reg::Other : operand.reg.kind;
  });
  if (in_.name.starts_with("KMOV")) return 1U << std::string_view("BWDQ").find(in_.name[4]);
  if (source == in_.operands.end()) return width();
  if (nameHas("PEXTRB")) return 1;
  if (nameHas("PEXTRW") || nameHas("VMOVW") || nameHas("VMOVSH")) return 2;
  if (nameHas("VMOVSS")) return 4;
  if (nameHas("VMOVSD")) return 8;
  if (nameHas("EXTRACT")) return nameHas("32x8") || nameHas("64x4") ? 32 : 16;
  if (nameHas("CVTPS2PH")) return source->reg.size / 2;
  if (in_.name.starts_with("VPMOV")) {
    // vpmovqb narrows quadwords to bytes.
    const auto shift = [&](size_t back) {
      return std::string_view("BWDQ").find(in_.name[in_.name.find('Z') - back]);
    };
    return source->reg.size >> (shift(2) - shift(1));
  }
  return source->reg.size;
}

void X86Translator::byDefault() {
  if (in_.transfersControl) return unsupported();
  if (!hasMemory() || memory_ + kMemoryOperands > in_.count) return mixes();
  const bool stores = in_.outputs == 0 && (in_.mayStore || nameHas("EXTRACT"));
  if (!stores && in_.outputs == 0) return computes();
  const Place place = memory();
  Value blend;
  for (unsigned index = in_.outputs; index < in_.count; index = next(index)) {
    if (!isMemory(index)) blend = blendRegister(blend, in_[index].reg);
  }
  if (stores) {
    spread(place, storeSize(), blend, in_.mayLoad && in_.mayStore);
  } else {
    blend = blendMemory(blend, place, in_[0].reg.size);
  }
  setOutputs(blend);
}

void X86Translator::storesData() { clobber(memory(), argument_); }

// The bit's number may lie any way beyond the operand.
void X86Translator::storesBit() {
  const Place place = memory();
  const Value start = add(kAddress, in(place.base), offsetOf(place));
  spread(somewhereFrom(start), width(), {}, true);
}

// LLVM doesn't say that these set the flags.
void X86Translator::checksSegment() {
  in_.setsFlags = true;
  byDefault();
}

// A mask picks the elements that are stored.
void X86Translator::storesSome() {
  const Place place = memory();
  Value blend;
  for (unsigned index = next(memory_); index < in_.count; ++index) {
    blend = blendRegister(blend, in_[index].reg);
  }
  spread(place, storeSize(), blend, true);
}

void X86Translator::storesAtDi() {
  spread({named(kDi)}, in_[0].reg.size, blendRegister({}, in_[0].reg), true);
}

// Word `number` of a vector in a register or in memory.
Value X86Translator::element(unsigned index, unsigned number, Register temporary) {
  return isMemory(index) ? load(temporary, memory() + number * word_)
                         : in(lane(in_[index].reg, number));
}

void X86Translator::moveVector() {
  if (nameHas("rk") || nameHas("mk")) return byDefault();
  const Reg source = in_[last()].reg;
  if (isMemory(0)) return storeRegister(memory(), source, source.size);
  hasMemory() ? loadRegister(in_[0].reg, memory(), in_[0].reg.size)
              : copyVector(in_[0].reg, source);
}

// movd, movq, movss and movsd. The rest of a vector is cleared, or comes from a second input.
void X86Translator::moveScalar() {
  const unsigned size = argument_;
  const Reg to = in_[0].reg;
  const Reg from = in_[last()].reg;
  const bool merges = !hasMemory() && in_.count == 3;
  if (nameHas("rk") || nameHas("mk") || (merges && size < word_)) return byDefault();
  if (isMemory(0)) return storeRegister(memory(), from, size);
  const unsigned words = std::max(size / word_, 1U);
  if (hasMemory()) loadRegister(to, memory(), size);
  for (unsigned word = 0; !hasMemory() && word < words; ++word) {
    copy(lane(to, word), in(lane(from, word)), std::min(size, word_));
  }
  for (unsigned word = words; to.kind == Reg::Vector && word < laneCount(to); ++word) {
    copy(lane(to, word), merges ? element(1, word) : Value{});
  }
}

// movlps and movhps move the eight bytes at the rule's offset in a register.
void X86Translator::moveHalf() {
  Reg half = in_[isMemory(0) ? last() : 0].reg;
  half.number += argument_ / word_;
  if (isMemory(0)) return storeRegister(memory(), half, 8);
  copyVector(in_[0].reg, in_[1].reg);
  loadRegister(half, memory(), 8);
}

// punpcklqdq and punpckhqdq pair the same half of each input.
void X86Translator::pairHalves() {
  const unsigned words = 8 / word_;
  for (unsigned word = 0; word < words; ++word) {
    const unsigned source = argument_ / word_ + word;
    const Value second = copy(kOperand, element(2, source));
    copy(lane(in_[0].reg, word), element(1, source));
    copy(lane(in_[0].reg, words + word), second);
  }
}

void X86Translator::insertWord() {
  if (static_cast<unsigned>(argument_) != word_) return byDefault();
  copyVector(in_[0].reg, in_[1].reg);
  copy(lane(in_[0].reg, immediate(last()) & (16 / word_ - 1)), read(2, word_));
}

void X86Translator::extractWord() {
  const unsigned size = argument_;
  const unsigned offset = (immediate(last()) * size) & 15;
  Value value = element(next(0), offset / word_);
  if (offset % word_ != 0) value = emit(OpKind::ShiftRight, kData, value, constant(32));
  write(0, value, size);
}

void X86Translator::broadcast() { word_ == 8 ? fillLanes(in_[0].reg, element(1, 0)) : byDefault(); }

void X86Translator::exclusiveOr() { output(1) == output(2) ? fillLanes(in_[0].reg, {}) : mixes(); }

}  // namespace stackcheck::isa
