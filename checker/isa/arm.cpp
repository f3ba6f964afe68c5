// Arm's rules, arithmetic and control flow. arm.h has the primer.
#include "checker/isa/arm.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <bit>

namespace stackcheck::isa {
namespace {

using llvm::support::endian::read16le;
using llvm::support::endian::read32le;

Reg nameRegister(std::string_view name) {
  if (name == "SP") return generalRegister(13, 4);
  if (name == "LR") return generalRegister(14, 4);
  if (name == "PC") return {Reg::Pc};
  if (name == "ZR") return {Reg::Zero};
  if (name == "CPSR" || name == "APSR") return {Reg::Flags};
  if (const int number = numberAfter("R", name); number >= 0) return generalRegister(number, 4);
  for (const auto& [prefix, lanes] : {std::pair{"S", 1}, {"D", 2}, {"Q", 4}}) {
    if (const int number = numberAfter(prefix, name); number >= 0) {
      return {Reg::Vector, static_cast<Register>(kFirstLane + number * lanes),
              static_cast<uint8_t>(4 * lanes)};
    }
  }
  return {};
}

// libgcc's unwinder holds code for all 32 double registers on any core with Thumb-2.
Target withUnwinderCode(Target target) {
  target.features += ",+vfp3";
  return target;
}

// SYSm numbers of Cortex-M's special registers.
enum Special { kLastStatus = 3, kMsp = 8, kPsp = 9, kControl = 20 };

}  // namespace

std::vector<Translator::Rule> ArmTranslator::rules() {
  using T = ArmTranslator;
  return {
      {"tADDrSPi tADDspi", &T::adjustByWords, 4},
      {"tSUBspi", &T::adjustByWords, -4},
      {"t2SUBS_PC_LR ERET RFE* t2RFE*", &T::returnsFromException},
      {"ADDr* tADD[hirs]* t2ADD*", &T::arithmetic, OpKind::Add},
      {"SUBr* tSUB[ir]* t2SUB*", &T::arithmetic, OpKind::Subtract},
      {"ANDr* tAND t2AND*", &T::arithmetic, OpKind::And},
      {"ORRr* tORR t2ORR*", &T::arithmetic, OpKind::Or},
      {"EORr* tEOR t2EOR*", &T::arithmetic, OpKind::Xor},
      {"MUL tMUL t2MUL", &T::arithmetic, OpKind::Multiply},
      {"UDIV t2UDIV", &T::arithmetic, OpKind::Divide},
      {"RSBr* tRSB t2RSB*", &T::reverseSubtract},
      {"BICr* tBIC t2BIC*", &T::withInverted, OpKind::And},
      {"t2ORN*", &T::withInverted, OpKind::Or},
      {"BFC t2BFC", &T::arithmetic, OpKind::And},
      {"MOVTi16 t2MOVTi16", &T::moveTop},
      {"MOV[irs]* tMOV[irS]* t2MOV[ir]*", &T::move},
      {"MVN* tMVN t2MVN*", &T::moveInverted},
      {"tLSLr? t2LSLr?", &T::shift, kLsl},
      {"tLSRr? t2LSRr?", &T::shift, kLsr},
      {"tASRr? t2ASRr?", &T::shift, kAsr},
      {"tADR", &T::address, 4},
      {"t2ADR", &T::address, 1},
      {"CMPr* tCMP* t2CMP*", &T::compares, OpKind::Subtract},
      {"CMNri t2CMNri", &T::compares, OpKind::Add},
      {"MLA t2MLA", &T::multiplyAccumulate, OpKind::Add},
      {"MLS t2MLS", &T::multiplyAccumulate, OpKind::Subtract},
      {"SMLA[BTW][BT] t2SMLA[BTW][BT]", &T::accumulate},
      {"UBFX t2UBFX", &T::extractField, OpKind::ShiftRight},
      {"SBFX t2SBFX", &T::extractField, OpKind::ShiftRightSigned},
      {"[SU]XT[BH] [SU]XTA[BH] t[SU]XT[BH] t2[SU]XT[BH] t2[SU]XTA[BH]", &T::extends},
      {"t2CSEL t2CSIN[CV] t2CSNEG", &T::conditionalSelect},
      {"SDIV t2SDIV CLZ t2CLZ [SU]MUL* t2[SU]MUL* MRC* t2MRC* VMRS* t2PAC*", &T::computes},
      // LLVM says that these touch memory, to keep them in order.
      {"SEL t2SEL [SU]ADD[18]* t2[SU]ADD[18]* [SU]SUB[18]* t2[SU]SUB[18]* [SU]ASX t2[SU]ASX "
       "[SU]SAX "
       "t2[SU]SAX",
       &T::mixes},

      {"Bcc tB tBcc t2B t2Bcc t2LE", &T::branches},
      {"tCBZ tCBNZ", &T::branchesOnRegister},
      {"BL BL_pred tBL", &T::calls},
      {"BLXi tBLXi", &T::callsOtherMode},
      {"BLX BLX_pred tBLXr", &T::callsRegister},
      {"tBLXNSr", &T::callsRegister, Op::kKeepsMode},
      {"BX BX_pred BX_RET MOVPCLR tBX t2BXAUT", &T::jumpsToRegister},
      {"tBXNS", &T::jumpsToRegister, Op::kKeepsMode},
      {"t2TBB", &T::tableBranch, 1},
      {"t2TBH", &T::tableBranch, 2},
      {"t2WLS t2LEUpdate MVE_WLSTP_* MVE_LETP", &T::loop},
      {"SVC tSVC HVC t2HVC SMC t2SMC", &T::systemCall, 0},
      {"UDF tUDF t2UDF TRAP* tTRAP t__brkdiv0", &T::stops},
      {"HINT tHINT t2HINT", &T::hint},
      {"BKPT tBKPT HLT tHLT", &T::breakpoint},
      {"t2MRS_M", &T::readSpecial},
      {"t2MSR_M", &T::writeSpecial},
      {"t2CLRM", &T::clearList},
      {"[DI]SB DMB DBG CLREX PL[DI]* MCR* CDP* t2[DI]SB t2DMB t2DBG t2CLREX t2PL[DI]* t2MCR* "
       "t2CDP* "
       "VMSR* VLLDM*",
       &T::nothing},
      // Stores to another mode's stack, and the unprivileged halfword forms.
      {"SRS* t2SRS* LDR*HT[ir] LDRSBT[ir] STRHT[ir]", &T::refuses},

      {"tLDRspi tSTRspi t2LDREX t2STREX", &T::transfer, kWords},
      {"tLDRi tLDR[BH]i tSTRi tSTR[BH]i", &T::transfer, kScaled},
      {"tLDR* tSTR* t2LDR* t2STR* t2LDA* t2STL* LDA* STL* LDREX* STREX* LDR*i12 STR*i12 "
       "LDR*_PRE_IMM STR*_PRE_IMM",
       &T::transfer, kPlain},
      {"LDR[DHS]* STR[DH]*", &T::transfer, kMode3},
      {"LDR* STR*", &T::transfer, kMode2},
      {"VLDR[DHS] VSTR[DHS]", &T::transfer, kMode5},
      {"tPUSH tPOP LDM* STM* tLDM* tSTM* t2LDM* t2STM* sysLDM* sysSTM* VLDM[DS]* VSTM[DS]* FLDMX* "
       "FSTMX*",
       &T::transferList},
      {"SWP SWPB", &T::swap},
      {"VLDR_* VSTR_*", &T::transferSystem},
      {"LDC* STC* t2LDC* t2STC*", &T::transferCoprocessor},
      {"VLSTM*", &T::saveLazily},
      {"VLD[1-4]* VST[1-4]*", &T::transferStructures},
      {"MVE_VLD* MVE_VST*", &T::transferMve},

      {"VMOV[DS] VMOVDRR VMOVRR[DS] VMOVRS VMOVSR VMOVSRR", &T::moveWords},
      {"VGETLNi32 VSETLNi32 MVE_VMOV_from_lane_32 MVE_VMOV_to_lane_32", &T::moveLane},
      {"VDUP32[dq]", &T::duplicate},
      {"VORR[dq]", &T::orVectors},
      {"VADD[DHS] VSUB[DHS] VMUL[DHS] VDIV[DHS] VNMUL? VML[AS][DHS] VNML[AS]? VFM[AS]* VFNM* "
       "VSQRT? "
       "VCVT* V[SU]ITO? VTO* VRINT*",
       &T::computes},
  };
}

ArmTranslator::ArmTranslator(const Target& target)
    : Translator(withUnwinderCode(target), nameRegister, rules()) {}

unsigned ArmTranslator::lengthOf(std::span<const uint8_t> bytes, Context context) const {
  const bool narrow = (context.lowAddressBits & 1) && (bytes.size() < 2 || bytes[1] < 0xe8);
  return narrow ? 2 : 4;
}

void ArmTranslator::lower(std::span<const uint8_t> bytes) {
  if (bytes.size() < result_.instruction.length || (!isThumb() && target_.cortexM)) {
    result_.repeatable = false;
    return unsupported();
  }
  isThumb() ? lowerThumb(bytes) : lowerA32(bytes);
}

// LLVM never sees an `it`, because its disassembler would remember it.
void ArmTranslator::lowerThumb(std::span<const uint8_t> bytes) {
  const uint8_t state = context_.itState;
  const bool wide = result_.instruction.length == 4;
  encoding_ = read16le(bytes.data());
  if (wide) encoding_ = encoding_ << 16 | read16le(&bytes[2]);
  if (encoding_ >> 8 == 0xbf && (encoding_ & 15) != 0) {
    result_.nextItState = encoding_ & 0xff;
    return;
  }
  if (state & 7) result_.nextItState = (state & 0xe0) | (state << 1 & 0x1f);
  if (!disassemble(disassembler_, bytes)) return;
  if (state == 0) return applyRuleUnder(in_.condition);
  if (!wide && in_.hasFlagsSwitch) in_.setsFlags = false;
  applyRuleUnder(in_.name == "tBKPT" ? Condition::Always : static_cast<Condition>(state >> 4));
}

void ArmTranslator::lowerA32(std::span<const uint8_t> bytes) {
  if (!a32_) {
    const std::string triple = "arm" + target_.triple.substr(std::string_view("thumb").size());
    a32_.emplace(Machine::Arm, triple, target_.features + ",-thumb-mode", nameRegister);
  }
  encoding_ = read32le(bytes.data());
  if (disassemble(*a32_, bytes)) applyRuleUnder(static_cast<Condition>(encoding_ >> 28));
}

void ArmTranslator::applyRuleUnder(Condition condition) {
  if (in_.name.starts_with('V') || in_.name.starts_with("MVE_V") || in_.name == "FMSTAT") {
    result_.instruction.usesFloatingPoint = true;
  }
  applyRule();
  const auto isPc = [](const Operand& operand) { return operand.reg.kind == Reg::Pc; };
  if (std::any_of(in_.operands.begin(), in_.operands.begin() + in_.outputs, isPc) &&
      (ops_.empty() || ops_.back().kind < OpKind::Branch)) {
    unsupported();
  }
  if (condition >= Condition::Always) return;
  if (ops_.size() == 1 && ops_[0].kind == OpKind::Branch &&
      ops_[0].condition == Condition::Always) {
    ops_[0].condition = condition;
  } else {
    result_.instruction.predicate = condition;
  }
}

Value ArmTranslator::shifted(Register dst, Value value, unsigned shift, Value amount) {
  if (shift == kRor || shift == kRrx) return mix(dst, value);
  if (shift == kNoShift || (shift == kLsl && amount.isZero())) return value;
  if (amount.isZero()) amount = constant(32);
  if (!amount.isConstant() || amount.relative) amount = extend(kAddress, amount, 1, false);
  const OpKind kind = shift == kLsl   ? OpKind::ShiftLeft
                      : shift == kLsr ? OpKind::ShiftRight
                                      : OpKind::ShiftRightSigned;
  return emit(kind, dst, value, amount);
}

// #imm;  rm;  rm, lsl #imm;  rm, lsl rs
Value ArmTranslator::lastInput(unsigned first) {
  if (in_[first].isImmediate) {
    auto value = static_cast<uint32_t>(immediate(first));
    const bool rotated = !isThumb() && !nameHas("i16") && in_.name != "BFC";
    if (rotated) value = std::rotr(value & 0xff, static_cast<int>(value >> 8 & 15) * 2);
    return constant(static_cast<int32_t>(value));
  }
  if (first + 1 >= in_.count) return read(first);
  const int64_t code = immediate(in_.count - 1);
  const Value amount = first + 2 == in_.count ? constant(code >> 3) : read(first + 1);
  return shifted(kOperand, read(first), code & 7, amount);
}

void ArmTranslator::finishResult(Value result) {
  if (in_[0].reg.kind != Reg::Pc) return;
  // subs pc, lr, #4
  if (in_.setsFlags) return returnsFromException();
  jump(result, isThumb() ? Op::kKeepsMode : 0);
}

void ArmTranslator::arithmetic() {
  const Value a = read(1);
  const Value b = lastInput(2);
  const Register dst = resultRegister();
  if (dst == kData && (ruleKind() == OpKind::Multiply || ruleKind() == OpKind::Divide))
    unsupported();
  if (in_.setsFlags && ruleKind() == OpKind::Subtract) compare(a, b);
  if (ruleKind() == OpKind::Add) {
    if (in_.setsFlags && b.isConstant() && !b.relative && b.constant > 0) {
      compare(a, constant(-b.constant));
    }
    return finishResult(add(dst, a, b));
  }
  if (ruleKind() == OpKind::Subtract && b.isConstant() && !b.relative) {
    return finishResult(add(dst, a, constant(-b.constant)));
  }
  finishResult(emit(ruleKind(), dst, a, b));
}

void ArmTranslator::adjustByWords() { add(output(), read(1), constant(immediate(2) * argument_)); }

void ArmTranslator::reverseSubtract() {
  const Value minuend = in_.count > 2 ? lastInput(2) : constant(0);
  finishResult(emit(OpKind::Subtract, resultRegister(), minuend, read(1)));
}

void ArmTranslator::withInverted() {
  Value b = lastInput(2);
  b = in_[2].isImmediate ? constant(~b.constant) : emit(OpKind::Xor, kOperand, b, constant(-1));
  finishResult(emit(ruleKind(), resultRegister(), read(1), b));
}

void ArmTranslator::move() {
  const Value value = lastInput(1);
  if (in_[0].reg.kind == Reg::Pc) return nameHas("i16") ? unsupported() : finishResult(value);
  copy(output(), value);
  // mov r8, r8, and the zeros that linkers put between sections: movs r0, r0.
  padding_ = ops_.empty() && (!in_.setsFlags || encoding_ == 0);
}

void ArmTranslator::moveInverted() {
  const Value value = lastInput(1);
  finishResult(in_[1].isImmediate ? copy(resultRegister(), constant(~value.constant))
                                  : emit(OpKind::Xor, resultRegister(), value, constant(-1)));
}

void ArmTranslator::moveTop() {
  const Value low = extend(output(), read(1), 2, false);
  emit(OpKind::Or, output(), low, constant(static_cast<int32_t>(immediate(2) << 16)));
}

void ArmTranslator::shift() { copy(output(), shifted(output(), read(1), argument_, read(2))); }

void ArmTranslator::address() {
  // LLVM writes #-0 as the lowest integer.
  const int64_t offset = immediate(1) == INT32_MIN ? 0 : immediate(1);
  add(output(), alignedPc(), constant(offset * argument_));
}

void ArmTranslator::compares() {
  const Value b = lastInput(1);
  if (ruleKind() == OpKind::Subtract) return compare(read(0), b);
  if (b.constant != 0 && b.constant != INT32_MIN) compare(read(0), constant(-b.constant));
}

void ArmTranslator::multiplyAccumulate() {
  emit(ruleKind(), output(), read(3), emit(OpKind::Multiply, kOperand, read(1), read(2)));
}

// smlabb indexes arrays of structures.
void ArmTranslator::accumulate() { add(output(), read(3), unknown(kOperand)); }

void ArmTranslator::extractField() {
  const int64_t lowest = immediate(2);
  const int64_t width = immediate(3) + 1;
  if (lowest + width > 32) return unsupported();
  if (ruleKind() == OpKind::ShiftRightSigned) {
    const Value top = shiftLeft(kOperand, read(1), 32 - lowest - width);
    emit(ruleKind(), output(), top, constant(32 - width));
    return;
  }
  const Value low = lowest == 0 ? read(1) : emit(ruleKind(), kOperand, read(1), constant(lowest));
  emit(OpKind::And, output(), low, constant((int64_t{1} << width) - 1));
}

// uxtb rd, rm, ror #8;  sxtah rd, rn, rm
void ArmTranslator::extends() {
  const bool adds = nameHas("XTA");
  const unsigned source = adds ? 2 : 1;
  const unsigned size = in_.name.ends_with('B') ? 1 : 2;
  const int64_t rotation = immediate(source + 1);
  Value value = read(source);
  if (rotation != 0) {
    value = shifted(kOperand, value, rotation + size > 4 ? kRor : kLsr, constant(8 * rotation));
  }
  value = extend(adds ? kOperand : output(), value, size, nameHas("SXT"));
  if (adds) add(output(), read(1), value);
}

void ArmTranslator::conditionalSelect() {
  selectAltered(static_cast<Condition>(immediate(3)), word_);
}

void ArmTranslator::branches() { branch(Condition::Always, codeAt(immediate(0))); }

void ArmTranslator::branchesOnRegister() { branchOnZero(codeAt(immediate(1))); }

void ArmTranslator::calls() { call(kLr, codeAt(immediate(0))); }

void ArmTranslator::callsOtherMode() {
  call(kLr, fromHere(alignedPc().constant + immediate(0) + !isThumb()));
}

void ArmTranslator::callsRegister() {
  // blxns keeps the return address and the status on the secure stack.
  if (argument_ == Op::kKeepsMode) clobber({kSp, -8}, 8);
  call(kLr, read(0), argument_);
}

void ArmTranslator::jumpsToRegister() {
  if (in_.count == 0) return jump(in(kLr));
  const unsigned index = in_.name == "t2BXAUT" ? 1 : 0;
  jump(in_[index].reg.kind == Reg::Pc ? alignedPc() : read(index), argument_);
}

// tbh [pc, r0, lsl #1]
void ArmTranslator::tableBranch() {
  const Value index = shiftLeft(kOperand, read(1), argument_ - 1);
  const Value entry = load(kData, at(add(kAddress, read(0), index)), argument_);
  jump(add(kData, shiftLeft(kData, entry, 1), pc()), Op::kKeepsMode);
}

// wls lr, r0, end;  le lr, start
void ArmTranslator::loop() {
  unknown(kLr);
  branch(Condition::Unknown, codeAt(immediate(2)));
}

void ArmTranslator::hint() { padding_ = immediate(0) == 0; }

// A debugger that serves a semihosting request answers in r0.
void ArmTranslator::breakpoint() {
  if (immediate(0) == 0xab || nameHas("HLT")) unknown(0);
  mayStop();
}

void ArmTranslator::readSpecial() {
  (immediate(1) & 0xff) == kMsp ? copy(output(), in(kSp)) : unknown(output());
}

void ArmTranslator::writeSpecial() {
  const int64_t special = immediate(0) & 0xff;
  in_.setsFlags = special <= kLastStatus;
  if (special == kMsp) copy(kSp, read(1));
  if (special == kPsp) writeSystem(SystemRegister::ProcessStack, read(1));
  if (special == kControl) writeSystem(SystemRegister::Control, read(1));
}

void ArmTranslator::clearList() {
  for (unsigned index = 0; index < in_.count; ++index) spread(in_[index].reg, {});
}

std::unique_ptr<Translator> makeArmTranslator(const Target& target) {
  return std::make_unique<ArmTranslator>(target);
}

}  // namespace stackcheck::isa
