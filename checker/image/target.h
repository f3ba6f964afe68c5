#pragma once

#include <cstdint>
#include <string>

namespace stackcheck {

enum class Machine : uint8_t { Arm, AArch64, RiscV32, RiscV64, I386, X86_64 };

// The processor that an input was built for, from its ELF header and attributes.
struct Target {
  Machine machine = Machine::X86_64;
  // What LLVM's decoder needs. For Arm the triple is "thumb..."; A32 is derived from it.
  std::string triple;
  std::string features;
  // For people: "Cortex-M3", "RV32IMAC".
  std::string description;
  // An Arm M-profile core, which has no A32.
  bool cortexM = false;

  unsigned wordSize() const {
    return machine == Machine::Arm || machine == Machine::RiscV32 || machine == Machine::I386 ? 4
                                                                                              : 8;
  }
};

}  // namespace stackcheck
