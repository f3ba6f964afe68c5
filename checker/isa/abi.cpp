#include "checker/isa/abi.h"

#include <initializer_list>

namespace stackcheck {
namespace {

RegisterSet setOf(std::initializer_list<unsigned> registers) {
  RegisterSet set = 0;
  for (unsigned number : registers) set |= RegisterSet{1} << number;
  return set;
}

Abi armAbi() {
  return {.wordSize = 4,
          .registerCount = 15,
          .stackPointer = 13,
          .linkRegister = 14,
          .arguments = {0, 1, 2, 3},
          .results = {0, 1, 2, 3},
          .preserved = setOf({4, 5, 6, 7, 8, 9, 10, 11, 13}),
          .stackAlignment = 4,
          .codeAlignment = 2,
          .hasThumbBit = true};
}

// x8, which points to a result that is returned in memory, is not counted among the arguments.
Abi aarch64Abi() {
  return {.wordSize = 8,
          .registerCount = 32,
          .stackPointer = 31,
          .linkRegister = 30,
          .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
          .results = {0, 1},
          .preserved = setOf({19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31}),
          .stackAlignment = 16,
          .codeAlignment = 4};
}

// The convention asks for 16-byte alignment, but RV32E and context switches keep only a word's.
Abi riscvAbi(unsigned wordSize) {
  return {.wordSize = wordSize,
          .registerCount = 32,
          .stackPointer = 2,
          .linkRegister = 1,
          .globalPointer = 3,
          .arguments = {10, 11, 12, 13, 14, 15, 16, 17},
          .results = {10, 11},
          .preserved = setOf({2, 3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27}),
          .stackAlignment = wordSize,
          .codeAlignment = 2};
}

// Arguments are on the stack, though compilers pass those of local functions in eax, edx and ecx.
Abi i386Abi() {
  return {.wordSize = 4,
          .registerCount = 8,
          .stackPointer = 4,
          .results = {0, 2},
          .preserved = setOf({3, 4, 5, 6, 7}),
          .stackAlignment = 4};
}

Abi x86_64Abi() {
  return {.wordSize = 8,
          .registerCount = 16,
          .stackPointer = 7,
          .arguments = {5, 4, 1, 2, 8, 9},
          .results = {0, 1},
          .preserved = setOf({3, 6, 7, 12, 13, 14, 15}),
          .stackAlignment = 8,
          .redZone = 128};
}

}  // namespace

Abi abiOf(const Target& target) {
  switch (target.machine) {
    case Machine::Arm:
      return armAbi();
    case Machine::AArch64:
      return aarch64Abi();
    case Machine::RiscV32:
    case Machine::RiscV64:
      return riscvAbi(target.wordSize());
    case Machine::I386:
      return i386Abi();
    case Machine::X86_64:
      break;
  }
  return x86_64Abi();
}

}  // namespace stackcheck
