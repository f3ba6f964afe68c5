#include "tests/machine/emulator.h"

#include <unicorn/unicorn.h>

#include <array>
#include <cstring>
#include <stdexcept>

namespace stackcheck::test {
namespace {

using RegisterBytes = std::array<uint8_t, 16>;
constexpr Address kPage = 4096;

void must(uc_err error) {
  if (error != UC_ERR_OK) throw std::runtime_error(std::string("Unicorn: ") + uc_strerror(error));
}

uc_engine* openEngine(const Core& core) {
  uc_engine* engine = nullptr;
  switch (core.machine) {
    case Machine::Arm:
      must(uc_open(UC_ARCH_ARM, core.cortexM ? UC_MODE_THUMB : UC_MODE_ARM, &engine));
      must(uc_ctl_set_cpu_model(engine,
                                core.cortexM ? UC_CPU_ARM_CORTEX_M33 : UC_CPU_ARM_CORTEX_A15));
      break;
    case Machine::AArch64:
      must(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &engine));
      must(uc_ctl_set_cpu_model(engine, UC_CPU_ARM64_MAX));
      break;
    case Machine::RiscV32:
      must(uc_open(UC_ARCH_RISCV, UC_MODE_RISCV32, &engine));
      break;
    case Machine::RiscV64:
      must(uc_open(UC_ARCH_RISCV, UC_MODE_RISCV64, &engine));
      break;
    case Machine::I386:
      must(uc_open(UC_ARCH_X86, UC_MODE_32, &engine));
      break;
    case Machine::X86_64:
      must(uc_open(UC_ARCH_X86, UC_MODE_64, &engine));
      break;
  }
  return engine;
}

void instructionHook(uc_engine*, uint64_t address, uint32_t size, void* self) {
  const auto& hook = static_cast<Emulator*>(self)->onInstruction;
  if (hook) hook(address, size);
}

void storeHook(uc_engine*, uc_mem_type, uint64_t address, int size, int64_t, void* self) {
  const auto& hook = static_cast<Emulator*>(self)->onStore;
  if (hook) hook(address, size);
}

// The bits of the negative, zero, carry and overflow flags.
std::array<unsigned, 4> flagBits(bool x86) {
  return x86 ? std::array{7U, 6U, 0U, 11U} : std::array{31U, 30U, 29U, 28U};
}

}  // namespace

Emulator::Emulator(const Core& core)
    : core_(core), abi_(abiOf({.machine = core.machine})), engine_(openEngine(core)) {
  describeRegisters();
  enableFloatingPoint();
  uc_hook hook = 0;
  must(uc_hook_add(engine_, &hook, UC_HOOK_CODE, reinterpret_cast<void*>(instructionHook), this, 1,
                   0));
  must(uc_hook_add(engine_, &hook, UC_HOOK_MEM_WRITE, reinterpret_cast<void*>(storeHook), this, 1,
                   0));
  must(uc_context_alloc(engine_, &fresh_));
  must(uc_context_save(engine_, fresh_));
}

Emulator::~Emulator() {
  uc_context_free(fresh_);
  uc_close(engine_);
}

void Emulator::addVectors(int firstId, unsigned count, unsigned bytes, unsigned laneStride) {
  for (unsigned vector = 0; vector < count; ++vector) {
    for (unsigned word = 0; word < bytes / abi_.wordSize; ++word) {
      slots_[kFirstLane + vector * laneStride + word] = {firstId + static_cast<int>(vector), word};
    }
  }
}

void Emulator::describeRegisters() {
  const auto addRun = [&](Register first, int firstId, int count) {
    for (int index = 0; index < count; ++index) slots_[first + index] = {firstId + index};
  };
  const auto addEach = [&](Register first, std::initializer_list<int> ids) {
    for (const int id : ids) slots_[first++] = {id};
  };
  switch (core_.machine) {
    case Machine::Arm:
      addRun(0, UC_ARM_REG_R0, 13);
      addEach(13, {UC_ARM_REG_SP, UC_ARM_REG_LR});
      addVectors(UC_ARM_REG_D0, core_.cortexM ? 16 : 32, 8, 2);
      pcId_ = UC_ARM_REG_PC;
      flagsId_ = UC_ARM_REG_APSR_NZCV;
      break;
    case Machine::AArch64:
      addRun(0, UC_ARM64_REG_X0, 29);
      addEach(29, {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP});
      addVectors(UC_ARM64_REG_Q0, 32, 16, kLanesPerVector);
      pcId_ = UC_ARM64_REG_PC;
      flagsId_ = UC_ARM64_REG_NZCV;
      break;
    case Machine::RiscV32:
    case Machine::RiscV64:
      addRun(1, UC_RISCV_REG_X1, 31);
      addVectors(UC_RISCV_REG_F0, 32, abi_.wordSize, kLanesPerVector);
      pcId_ = UC_RISCV_REG_PC;
      break;
    case Machine::I386:
      addEach(0, {UC_X86_REG_EAX, UC_X86_REG_ECX, UC_X86_REG_EDX, UC_X86_REG_EBX, UC_X86_REG_ESP,
                  UC_X86_REG_EBP, UC_X86_REG_ESI, UC_X86_REG_EDI});
      addVectors(UC_X86_REG_XMM0, 8, 16, kLanesPerVector);
      pcId_ = UC_X86_REG_EIP;
      flagsId_ = UC_X86_REG_EFLAGS;
      break;
    case Machine::X86_64:
      addEach(0, {UC_X86_REG_RAX, UC_X86_REG_RDX, UC_X86_REG_RCX, UC_X86_REG_RBX, UC_X86_REG_RSI,
                  UC_X86_REG_RDI, UC_X86_REG_RBP, UC_X86_REG_RSP});
      addRun(8, UC_X86_REG_R8, 8);
      addVectors(UC_X86_REG_XMM0, 16, 16, kLanesPerVector);
      pcId_ = UC_X86_REG_RIP;
      flagsId_ = UC_X86_REG_EFLAGS;
      break;
  }
}

void Emulator::enableFloatingPoint() {
  if (core_.machine == Machine::Arm && !core_.cortexM) {
    writeId(UC_ARM_REG_C1_C0_2, 0xf << 20);
    writeId(UC_ARM_REG_FPEXC, 1 << 30);
  }
  if (core_.machine == Machine::AArch64) writeId(UC_ARM64_REG_CPACR_EL1, 3 << 20);
  if (core_.machine == Machine::RiscV32 || core_.machine == Machine::RiscV64)
    writeId(UC_RISCV_REG_MSTATUS, 3 << 13);
}

uint64_t Emulator::readId(int id) const {
  uint64_t value = 0;
  must(uc_reg_read(engine_, id, &value));
  return value;
}

void Emulator::writeId(int id, uint64_t value) { must(uc_reg_write(engine_, id, &value)); }

std::vector<Register> Emulator::registers() const {
  std::vector<Register> all;
  for (const auto& [reg, slot] : slots_) all.push_back(reg);
  return all;
}

uint64_t Emulator::get(Register reg) const {
  const Slot slot = slots_.at(reg);
  RegisterBytes bytes{};
  must(uc_reg_read(engine_, slot.id, bytes.data()));
  uint64_t value = 0;
  std::memcpy(&value, &bytes[size_t{slot.word} * abi_.wordSize], abi_.wordSize);
  return value;
}

void Emulator::set(Register reg, uint64_t value) {
  const Slot slot = slots_.at(reg);
  RegisterBytes bytes{};
  must(uc_reg_read(engine_, slot.id, bytes.data()));
  std::memcpy(&bytes[size_t{slot.word} * abi_.wordSize], &value, abi_.wordSize);
  must(uc_reg_write(engine_, slot.id, bytes.data()));
}

Flags Emulator::flags() const {
  if (flagsId_ == 0) return {};
  const bool x86 = abi_.callPush() != 0;
  const auto [negative, zero, carry, overflow] = flagBits(x86);
  const auto bit = [word = readId(flagsId_)](unsigned index) { return (word >> index & 1) != 0; };
  return {bit(negative), bit(zero), bit(carry) == x86, bit(overflow)};
}

void Emulator::setFlags(Flags flags) {
  if (flagsId_ == 0) return;
  const bool x86 = abi_.callPush() != 0;
  const auto [negative, zero, carry, overflow] = flagBits(x86);
  writeId(flagsId_, uint64_t{flags.negative} << negative | uint64_t{flags.zero} << zero |
                        uint64_t{flags.borrow == x86} << carry |
                        uint64_t{flags.overflow} << overflow);
}

Address Emulator::pc() const {
  size_t mode = 0;
  if (abi_.hasThumbBit) must(uc_query(engine_, UC_QUERY_MODE, &mode));
  return readId(pcId_) | ((mode & UC_MODE_THUMB) != 0);
}

void Emulator::reset() { must(uc_context_restore(engine_, fresh_)); }

void Emulator::forgetCode(Address begin, Address end) {
  must(uc_ctl_remove_cache(engine_, begin, end));
}

void Emulator::map(Address begin, Address end, bool executable) {
  begin -= begin % kPage;
  must(uc_mem_map(engine_, begin, (end - begin + kPage - 1) / kPage * kPage,
                  executable ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_WRITE));
}

void Emulator::write(Address address, std::span<const uint8_t> bytes) {
  must(uc_mem_write(engine_, address, bytes.data(), bytes.size()));
}

std::optional<uint64_t> Emulator::read(Address address, unsigned size) const {
  uint64_t value = 0;
  if (uc_mem_read(engine_, address, &value, size) != UC_ERR_OK) return std::nullopt;
  return value;
}

const char* Emulator::run(Address begin, Address end, size_t count) {
  const uc_err error = uc_emu_start(engine_, begin, end, 0, count);
  jumpedAway_ = error == UC_ERR_FETCH_UNMAPPED || error == UC_ERR_FETCH_PROT;
  return error == UC_ERR_OK ? nullptr : uc_strerror(error);
}

}  // namespace stackcheck::test
