#include "checker/isa/disassembler.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

#include "checker/support/error.h"

namespace stackcheck::isa {
namespace {

// X86::IP_HAS_REPEAT_NE and X86::IP_HAS_REPEAT, from a header that LLVM doesn't install.
constexpr unsigned kRepeatPrefixes = 4 | 8;

void registerTarget(Machine machine) {
  switch (machine) {
    case Machine::Arm:
      LLVMInitializeARMTargetInfo();
      LLVMInitializeARMTargetMC();
      return LLVMInitializeARMDisassembler();
    case Machine::AArch64:
      LLVMInitializeAArch64TargetInfo();
      LLVMInitializeAArch64TargetMC();
      return LLVMInitializeAArch64Disassembler();
    case Machine::RiscV32:
    case Machine::RiscV64:
      LLVMInitializeRISCVTargetInfo();
      LLVMInitializeRISCVTargetMC();
      return LLVMInitializeRISCVDisassembler();
    case Machine::I386:
    case Machine::X86_64:
      LLVMInitializeX86TargetInfo();
      LLVMInitializeX86TargetMC();
      return LLVMInitializeX86Disassembler();
  }
}

const llvm::Target& findTarget(Machine machine, const std::string& triple) {
  static std::mutex registryMutex;
  static unsigned registered = 0;
  const std::lock_guard lock(registryMutex);
  // Registering again would write to a target that other threads are reading.
  const unsigned bit = 1U << static_cast<unsigned>(machine);
  if (!(registered & bit)) registerTarget(machine);
  registered |= bit;
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), error);
  if (!target) throw InputError(triple, error);
  return *target;
}

}  // namespace

struct Disassembler::Llvm {
  Llvm(const llvm::Target& target, const llvm::Triple& triple, const std::string& features)
      : registers(target.createMCRegInfo(triple)),
        assembly(target.createMCAsmInfo(*registers, triple, {})),
        subtarget(target.createMCSubtargetInfo(triple, "", features)),
        opcodes(target.createMCInstrInfo()),
        context(triple, assembly.get(), registers.get(), subtarget.get()),
        disassembler(target.createMCDisassembler(*subtarget, context)) {}

  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> assembly;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
  std::unique_ptr<llvm::MCInstrInfo> opcodes;
  llvm::MCContext context;
  std::unique_ptr<llvm::MCDisassembler> disassembler;
  llvm::MCInst decoded;
  llvm::raw_null_ostream comments;
};

Disassembler::Disassembler(Machine machine, const std::string& triple, const std::string& features,
                           RegisterNamer namer)
    : llvm_(std::make_unique<Llvm>(findTarget(machine, triple), llvm::Triple(triple), features)),
      namer_(namer),
      registers_(llvm_->registers->getNumRegs()) {}

Disassembler::~Disassembler() = default;

unsigned Disassembler::opcodeCount() const { return llvm_->opcodes->getNumOpcodes(); }

std::string_view Disassembler::opcodeName(unsigned opcode) const {
  return llvm_->opcodes->getName(opcode);
}

// LLVM names a list by its members: "D0_D1".
std::span<const Reg> Disassembler::partsOf(unsigned llvmRegister) {
  std::vector<Reg>& parts = registers_.at(llvmRegister);
  if (parts.empty()) {
    for (llvm::StringRef name : llvm::split(llvm_->registers->getName(llvmRegister), '_')) {
      parts.push_back(namer_(name));
    }
  }
  return parts;
}

bool Disassembler::decode(std::span<const uint8_t> bytes, MachineInstruction& instruction) {
  llvm::MCInst& decoded = llvm_->decoded;
  decoded.clear();
  decoded.setFlags(0);
  uint64_t length = 0;
  if (llvm_->disassembler->getInstruction(decoded, length, {bytes.data(), bytes.size()}, 0,
                                          llvm_->comments) == llvm::MCDisassembler::Fail ||
      decoded.size() > MachineInstruction::kMostOperands) {
    return false;
  }
  const llvm::MCInstrDesc& description = llvm_->opcodes->get(decoded.getOpcode());
  std::fill_n(instruction.operands.begin(), instruction.count, Operand{});
  instruction.opcode = decoded.getOpcode();
  instruction.name = opcodeName(instruction.opcode);
  instruction.length = length;
  instruction.count = instruction.outputs = 0;
  instruction.condition = Condition::Always;
  instruction.setsFlags = instruction.hasFlagsSwitch = false;
  instruction.mayLoad = description.mayLoad();
  instruction.mayStore = description.mayStore();
  instruction.transfersControl =
      description.isBranch() || description.isCall() || description.isReturn();
  instruction.hasRepeatPrefix = decoded.getFlags() & kRepeatPrefixes;
  instruction.implicitOutputs.clear();
  for (unsigned output : description.implicit_defs()) {
    const Reg reg = partsOf(output).front();
    if (reg.kind == Reg::Flags) instruction.setsFlags = true;
    instruction.implicitOutputs.push_back(reg);
  }

  for (unsigned index = 0; index < decoded.size(); ++index) {
    const llvm::MCOperand& source = decoded.getOperand(index);
    const llvm::MCOperandInfo* info =
        index < description.getNumOperands() ? &description.operands()[index] : nullptr;
    if (info && info->isPredicate()) {
      if (source.isImm()) instruction.condition = static_cast<Condition>(source.getImm() & 15);
      continue;
    }
    if (info && info->isOptionalDef()) {
      instruction.hasFlagsSwitch = true;
      instruction.setsFlags = source.isReg() && source.getReg() != 0;
      continue;
    }
    Operand& operand = instruction.operands[instruction.count++];
    if (index < description.getNumDefs()) ++instruction.outputs;
    operand.isMemory = info && info->OperandType == llvm::MCOI::OPERAND_MEMORY;
    operand.isTied = description.getOperandConstraint(index, llvm::MCOI::TIED_TO) >= 0;
    operand.isImmediate = source.isImm();
    if (source.isImm()) operand.immediate = source.getImm();
    if (source.isReg() && source.getReg() != 0) {
      operand.parts = partsOf(source.getReg());
      operand.reg = operand.parts.front();
    }
  }
  return true;
}

int numberAfter(std::string_view prefix, std::string_view name) {
  llvm::StringRef rest = name;
  int number = 0;
  return rest.consume_front(prefix) && !rest.getAsInteger(10, number) ? number : -1;
}

Reg generalRegister(int number, unsigned size) {
  return {Reg::General, static_cast<Register>(number), static_cast<uint8_t>(size)};
}

Reg vectorRegister(int number, unsigned size) {
  return {Reg::Vector, static_cast<Register>(kFirstLane + number * kLanesPerVector),
          static_cast<uint8_t>(size)};
}

}  // namespace stackcheck::isa
