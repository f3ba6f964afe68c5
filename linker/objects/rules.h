// Each relocation is a formula and a field that takes its result. One table for each machine says
// which, following its ELF ABI: S is the symbol, A the addend, P the place and G a GOT slot.
#pragma once

#include <array>

#include "checker/image/elf_file.h"

namespace stackcheck::objects {

enum class Formula : uint8_t {
  None,
  Absolute,     // S + A
  PcRelative,   // S + A - P
  Page,         // page(S + A) - page(P)
  FromGot,      // S + A - GOT
  FromGotPage,  // S + A - page(GOT)
  GotBase,      // GOT + A - P
  Size,         // the symbol's size + A
  Add,          // the field + S + A
  Subtract,     // the field - S - A
  PairedLow     // RISC-V: the value of the relocation at S, + A
};

// A slot's address stands in for S.
enum class Slot : uint8_t {
  None,
  Symbol,
  ThreadLocal,  // an offset or module number, which never leads to code
  Descriptor    // the loader's function that finds a thread-local variable
};

struct Field {
  // `width` bits of the value, from bit `from`, go to bit `to` of the little-endian field.
  struct Run {
    uint8_t from = 0;
    uint8_t width = 0;
    uint8_t to = 0;
  };
  enum Form : uint8_t {
    Plain,
    Unsigned,     // the range, and an addend held in the field, have no sign
    EitherSign,   // data that fits as signed or as unsigned
    Rounded,      // the upper part of a value whose low 12 bits are added with their sign
    ThumbBranch,  // bits 22 and 23 are stored inverted, unless the value is negative
    Leb128
  };

  uint8_t size = 0;
  // The value must fit in this many bits. 0 if it may be cut.
  uint8_t range = 0;
  std::array<Run, 8> runs{};
  Form form = Plain;
  // The value is shifted right by this first. An addend held in the field is not.
  uint8_t shift = 0;

  int64_t read(ByteSpan bytes) const;
  // False if the value doesn't fit.
  bool write(MutableBytes bytes, int64_t value) const;
};

constexpr Field dataField(uint8_t size, uint8_t range = 0, Field::Form form = Field::Plain) {
  return {size, range, {{{0, static_cast<uint8_t>(size * 8), 0}}}, form};
}

// A branch to an undefined weak symbol does nothing, and on Arm one may change instruction set.
enum class Branch : uint8_t { None, Plain, ArmCall, ArmJump, ThumbCall, ThumbJump };

struct Rule {
  uint32_t type = 0;
  Formula formula = Formula::None;
  Field field;
  Slot slot = Slot::None;
  Branch branch = Branch::None;
};

// A type that has two rules gets both, in turn.
std::span<const Rule> armRules();
std::span<const Rule> aarch64Rules();
std::span<const Rule> riscVRules();
std::span<const Rule> i386Rules();
std::span<const Rule> x86_64Rules();

}  // namespace stackcheck::objects
