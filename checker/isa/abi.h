#pragma once

#include <vector>

#include "checker/image/target.h"
#include "checker/isa/op.h"
#include "checker/model/units.h"

namespace stackcheck {

// One bit per general register.
using RegisterSet = uint32_t;

// What the analysis needs of a calling convention.
struct Abi {
  unsigned wordSize = 0;
  // General registers are numbered below this.
  Register registerCount = 0;
  Register stackPointer = kNoRegister;
  // kNoRegister where a call pushes the return address.
  Register linkRegister = kNoRegister;
  // RISC-V gp, which holds __global_pointer$ throughout.
  Register globalPointer = kNoRegister;
  std::vector<Register> arguments;
  std::vector<Register> results;
  // What a callee leaves as it found it, the stack pointer included.
  RegisterSet preserved = 0;
  // What the stack pointer is always a multiple of, in hand-written code too.
  unsigned stackAlignment = 0;
  Bytes redZone = 0;
  // What every instruction's address is a multiple of.
  unsigned codeAlignment = 1;
  // Bit 0 of a code pointer selects Thumb.
  bool hasThumbBit = false;

  Bytes callPush() const { return linkRegister == kNoRegister ? wordSize : 0; }
};

Abi abiOf(const Target& target);

}  // namespace stackcheck
