// x86's registers, rules and operands. x86.h has the primer.
#include "checker/isa/x86.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace stackcheck::isa {
namespace {

// DWARF numbers the first eight registers of x86-64 in another order than their encodings.
constexpr std::array<Register, 8> kDwarf64{0, 2, 1, 3, 7, 6, 4, 5};

Reg nameLegacyRegister(std::string_view name) {
  static constexpr std::array<std::string_view, 8> kWords{"AX", "CX", "DX", "BX",
                                                          "SP", "BP", "SI", "DI"};
  static constexpr std::array<std::string_view, 8> kBytes{"AL",  "CL",  "DL",  "BL",
                                                          "SPL", "BPL", "SIL", "DIL"};
  for (int number = 0; number < 8; ++number) {
    if (name == kBytes[number]) return generalRegister(number, 1);
    if (name == kWords[number]) return generalRegister(number, 2);
    if (name.size() == 3 && name.ends_with(kWords[number]) && (name[0] == 'E' || name[0] == 'R')) {
      return generalRegister(number, name[0] == 'R' ? 8 : 4);
    }
    if (number < 4 && name.size() == 2 && name[0] == kWords[number][0] && name[1] == 'H') {
      return {Reg::General, static_cast<Register>(number), 1, true};
    }
  }
  return {};
}

Reg nameRegister32(std::string_view name) {
  if (name == "RIP" || name == "EIP") return {Reg::Pc};
  if (name == "EFLAGS") return {Reg::Flags};
  if (name == "FS" || name == "GS") return {Reg::Other, kNoRegister, kThreadSegment};
  for (const auto& [prefix, size] : {std::pair{"XMM", 16}, {"YMM", 32}, {"ZMM", 64}}) {
    if (const int number = numberAfter(prefix, name); number >= 0)
      return vectorRegister(number, size);
  }
  if (const int number = numberAfter("MM", name); number >= 0)
    return vectorRegister(32 + number, 8);
  return nameLegacyRegister(name);
}

Reg nameRegister64(std::string_view name) {
  const size_t suffix = name.empty() ? name.npos : std::string_view("BWD").find(name.back());
  const int number = numberAfter("R", name.substr(0, name.size() - (suffix != name.npos)));
  // APX adds r16 to r31.
  if (number >= 16) return {Reg::Unsupported};
  if (number >= 0) return generalRegister(number, suffix == name.npos ? 8 : 1 << suffix);
  Reg reg = nameRegister32(name);
  if (reg.kind == Reg::General) reg.number = kDwarf64[reg.number];
  return reg;
}

}  // namespace

std::vector<Translator::Rule> X86Translator::rules() {
  using T = X86Translator;
  return {
      {"MOV[1368]*ao* MOV[1368]*o*a", &T::moveAbsolute},
      {"MOV8[rm][rmi]* MOV[136][246][rm][rmi]* MOVNTI*mr MOVDIRI*", &T::move},
      {"MOV[SZ]X*", &T::moveExtended},
      {"LEA[136]*", &T::loadAddress},
      {"ADD[1368]*", &T::arithmetic, OpKind::Add},
      {"SUB[1368]*", &T::arithmetic, OpKind::Subtract},
      {"AND[1368]*", &T::arithmetic, OpKind::And},
      {"OR[1368]*", &T::arithmetic, OpKind::Or},
      {"XOR[1368]*", &T::arithmetic, OpKind::Xor},
      {"IMUL??r[rm]i IMUL??r[rm]i[38]*", &T::multiplyImmediate},
      {"IMUL??r[rm]", &T::arithmetic, OpKind::Multiply},
      {"DIV32[rm] DIV64[rm]", &T::divide},
      {"INC[1368]* DEC[1368]* NEG[1368]* NOT[1368]*", &T::unary},
      {"SHL[1368X]*", &T::shift, OpKind::ShiftLeft},
      {"SHR[1368X]*", &T::shift, OpKind::ShiftRight},
      {"SAR[1368X]*", &T::shift, OpKind::ShiftRightSigned},
      {"CMP[1368]*", &T::compares},
      {"TEST[1368]*", &T::tests},
      {"CMOV[136]*", &T::conditionalMove},
      {"CBW", &T::extendAccumulator, 1},
      {"CWDE", &T::extendAccumulator, 2},
      {"CDQE", &T::extendAccumulator, 4},
      {"XCHG*", &T::exchange},
      {"XADD*", &T::exchangeAdd},
      {"CMPXCHG*", &T::compareExchange},
      {"PUSHA32", &T::pushAll},
      {"POPA32", &T::popAll},
      {"PUSHA16 POPA16 PUSH2* POP2* FAR* LRET* SYSENTER JMP16* CALL16* CALLpcrel16 RET16 RETI16 "
       "JMP_2 "
       "JCC_2 JMPABS* MOVDIR64B* ENQCMD* TILESTORED* CLZERO* INS[BWL] CFCMOV*mr CMPCCXADD*",
       &T::refuses},
      {"PUSH[C-GS]S16 POP[D-GS]S16", &T::refuses},
      {"PUSH*", &T::push},
      {"POP[136]* POPP64r POP[DEFGS]*", &T::pop},
      {"ENTER", &T::enter},
      {"LEAVE LEAVE64", &T::leave},
      {"JCC_[14] JMP_[14] J*CXZ LOOP* XBEGIN_4", &T::branches},
      {"JMP[36]*", &T::jumps},
      {"CALL*", &T::calls},
      {"RET[36]? RETI[36]?", &T::returns},
      {"SYSCALL INT", &T::callsSystem},
      {"IRET* SYSRET* SYSEXIT* ERET[SU] UIRET", &T::returnsFromException},
      {"TRAP UD1*", &T::stops},
      {"INT3 HLT", &T::halts},
      {"NOOP*", &T::pads},
      {"*_PREFIX", &T::prefix},
      {"MOVS[BWLQ] STOS[BWLQ] LODS[BWLQ] SCAS[BWLQ] CMPS[BWLQ]", &T::string},
      // The restores bring back what a save took from the same registers.
      {"PREFETCH* CLFLUSH* CLWB CLDEMOTE V*PF[01]* LDMXCSR VLDMXCSR LDTILECFG* FXRSTOR* XRSTOR* "
       "VZEROUPPER",
       &T::nothing},

      {"BT[CRS]??mr", &T::storesBit},
      {"ARPL* LAR* LSL* VER[RW]*", &T::checksSegment},
      {"SETCCm*", &T::storesData, 1},
      {"FNST[CS]W*m IST*16m MOV16ms SLDT16m STRm SMSW16m", &T::storesData, 2},
      {"ST_F*32m IST*32m STMXCSR VSTMXCSR", &T::storesData, 4},
      {"ST_F*64m IST*64m VMPTRSTm", &T::storesData, 8},
      {"ST_FP80m FBSTPm S[GI]DT64m", &T::storesData, 10},
      {"S[GI]DT*m", &T::storesData, 6},
      {"FSTENVm", &T::storesData, 28},
      {"STTILECFG*", &T::storesData, 64},
      {"FSAVEm", &T::storesData, 108},
      {"FXSAVE*", &T::storesData, 512},
      // The legacy area and the header. What follows them depends on the processor.
      {"XSAVE*", &T::storesData, 576},
      {"*MASKMOVDQU* MMX_MASKMOVQ*", &T::storesAtDi},
      {"VMOV*mrk V*MASKMOV*mr V*COMPRESS*mr* V*SCATTER*mr VEXTRACT*mrik VPMOV*mrk VCVTPS2PH*mrk",
       &T::storesSome},

      {"MOV[AU]P[SD][rm][rm]* MOVDQ[AU]* MOVNTDQ* MOVNTP* LDDQUrm VLDDQU* VMOV[AU]P[SD]* "
       "VMOVDQ[AU]* "
       "VMOVNT*",
       &T::moveVector},
      {"*MOV64toPQI* *MOVQI2PQI* *MOVPQIto64* *MOVPQI2QI* *MOVZPQILo2PQI* MOVSD[rm][rm]* VMOVSD* "
       "MMX_MOVQ64* MMX_MOVD64to64* MMX_MOVD64from64* MMX_MOVNTQmr MOVNTSD",
       &T::moveScalar, 8},
      {"*MOVDI2PDI* *MOVPDI2DI* MOVSS[rm][rm]* VMOVSS* MMX_MOVD64* MOVNTSS", &T::moveScalar, 4},
      {"*MOVLP[SD]*", &T::moveHalf, 0},
      {"*MOVHP[SD]*", &T::moveHalf, 8},
      {"PUNPCKLQDQr? VPUNPCKLQDQr? UNPCKLPDr? VUNPCKLPDr? *MOVLHPS*", &T::pairHalves, 0},
      {"PUNPCKHQDQr? VPUNPCKHQDQr? UNPCKHPDr? VUNPCKHPDr?", &T::pairHalves, 8},
      {"*PINSRQ*", &T::insertWord, 8},
      {"*PINSRD*", &T::insertWord, 4},
      {"*PEXTRQ*", &T::extractWord, 8},
      {"*PEXTRD* *EXTRACTPS*", &T::extractWord, 4},
      {"MOVDDUPr? VMOVDDUPr? VPBROADCASTQr? VPBROADCASTQYr? VBROADCASTSDYr?", &T::broadcast},
      {"PXORrr XORP[SD]rr VPXOR*rr VXORP[SD]*rr", &T::exclusiveOr},
      {"SETCCr* DIV* IDIV* MUL* IMUL* BS[FR][136]* [LT]ZCNT* POPCNT* CWD CDQ CQO *MOVMSK* *PCMP* "
       "*CVT*r[rm]* "
       "*COMIS* ADD[SP][SD]* SUB[SP][SD]* SQRT* VADD* VSUB* VMUL* VDIV* VSQRT* VFM* VFNM*",
       &T::computes},
  };
}

X86Translator::X86Translator(const Target& target)
    : Translator(target, target.wordSize() == 8 ? nameRegister64 : nameRegister32, rules()) {}

void X86Translator::lower(std::span<const uint8_t> bytes) {
  constexpr size_t kLongest = 15;
  if (!disassemble(disassembler_, bytes.first(std::min(bytes.size(), kLongest)))) return;
  hasPlace_ = false;
  memory_ = in_.count;
  for (unsigned index = in_.count; index-- > 0;) {
    if (isMemory(index)) memory_ = index;
    if (in_[index].reg.kind == Reg::Unsupported) return unsupported();
  }
  tail_ = in_.length > 4
              ? static_cast<int32_t>(llvm::support::endian::read32le(&bytes[in_.length - 4]))
              : INT64_MAX;
  applyRule();
  // A VEX or EVEX instruction clears what lies above its result.
  if (in_.name[0] == 'V' && in_.outputs > 0 && in_[0].reg.kind == Reg::Vector) {
    fillLanes({Reg::Vector, output(), 32}, {}, laneCount(in_[0].reg));
  }
}

Register X86Translator::named(Name name) const {
  return word_ == 8 ? kDwarf64[name] : static_cast<Register>(name);
}

unsigned X86Translator::width() const {
  const size_t digit = in_.name.find_first_of("1368");
  if (digit == in_.name.npos) return word_;
  return 1U << std::string_view("8136").find(in_.name[digit]);
}

unsigned X86Translator::last() const {
  return in_.count > 0 && isMemory(in_.count - 1) ? memory_ : in_.count - 1;
}

// Instructions that differ only in a closing displacement share one translation.
Value X86Translator::afterInstruction(int64_t displacement) {
  const bool immediateFollows = hasMemory() && in_[last()].isImmediate;
  if (displacement != tail_ || immediateFollows) return fromHere(in_.length + displacement);
  result_.anchor = Anchor::Displacement;
  return fromHere(in_.length);
}

Place X86Translator::addressAt(unsigned index) {
  const Reg base = in_[index].reg;
  const Reg scaled = in_[index + 2].reg;
  const int64_t displacement = immediate(index + 3);
  Place place{base.number, displacement};
  if (base.kind == Reg::Pc) place = at(afterInstruction(displacement));
  if (scaled.kind == Reg::Vector) {
    place.base = somewhereFrom(blendRegister(in(base.number), scaled)).base;
  } else if (scaled.kind == Reg::General) {
    const Value offset =
        shiftLeft(kAddress, in(scaled.number), llvm::Log2_64(immediate(index + 1)));
    place.base =
        base.kind == Reg::General ? add(kAddress, in(base.number), offset).reg : offset.reg;
  }
  // An address-size prefix makes the sum wrap early.
  const unsigned size = base.kind == Reg::General ? base.size : scaled.size;
  if (size != 0 && size < word_)
    place = at(add(kAddress, in(place.base), constant(displacement), size));
  if (in_[index + 4].reg.size == kThreadSegment) place.flags |= Op::kThreadLocal;
  return place;
}

Place X86Translator::memory() {
  if (!hasPlace_) place_ = addressAt(memory_);
  hasPlace_ = true;
  return place_;
}

// The bytes above `size` are not cleared.
Value X86Translator::read(unsigned index, unsigned size, Register temporary) {
  const Operand& operand = in_[index];
  if (operand.isMemory) return load(temporary, memory(), size);
  if (operand.isImmediate) return constant(llvm::SignExtend64(operand.immediate, 8 * size));
  if (operand.reg.kind != Reg::General) return unknown(temporary);
  const Value value = in(operand.reg.number);
  return operand.reg.highByte ? emit(OpKind::ShiftRight, temporary, value, constant(8)) : value;
}

// GCC aligns the stack by clearing spl.
void X86Translator::write(Reg reg, Value value) {
  if (reg.size < 4 && value.isZero()) return keepBits(reg, 0);
  reg.size < 4 ? mix(reg.number, in(reg.number), value) : copy(reg.number, value, reg.size);
}

void X86Translator::keepBits(Reg narrow, int64_t bits) {
  const int64_t cleared = ~bits & ((1 << 8 * narrow.size) - 1);
  emit(OpKind::And, narrow.number, in(narrow.number),
       constant(~(cleared << (narrow.highByte ? 8 : 0))));
}

void X86Translator::write(unsigned index, Value value, unsigned size) {
  isMemory(index) ? store(memory(), value, size) : write(in_[index].reg, value);
}

void X86Translator::setOutput(Reg reg, Value blend) {
  spread(reg, blend, reg.kind == Reg::General && reg.size < 4);
}

Register X86Translator::resultFor(unsigned index) const {
  return isMemory(index) || in_[index].reg.size < 4 ? kData : output(index);
}

void X86Translator::operate(OpKind kind, unsigned destination, Value a, Value b) {
  const Register dst = resultFor(destination);
  const Value result =
      kind == OpKind::Add ? add(dst, a, b, width()) : emit(kind, dst, a, b, width());
  if (dst == kData) write(destination, result, width());
}

std::unique_ptr<Translator> makeX86Translator(const Target& target) {
  return std::make_unique<X86Translator>(target);
}

}  // namespace stackcheck::isa
