// The generic operations that every instruction set is lowered to.
#pragma once

#include <cstdint>

namespace stackcheck {

// General registers have their DWARF numbers, all below kFirstTemporary. The program counter and a
// zero register are never named: a translation turns them into constants.
using Register = uint8_t;
// Four scratch registers, dead at the end of each instruction.
inline constexpr Register kFirstTemporary = 32;
inline constexpr Register kRegisterCount = 36;
// Vector and floating-point registers appear as word-sized lanes, only so that addresses copied
// through them can be followed. Lane n of vector v is kFirstLane + v * kLanesPerVector + n.
inline constexpr Register kFirstLane = 64;
inline constexpr unsigned kLanesPerVector = 4;
inline constexpr Register kNoRegister = 255;

// After a Compare of a with b, `Below` means a < b, unsigned. The order is that of Arm's condition
// codes, so flipping bit 0 negates one. Any other test (parity, a bit, a counter) is `Unknown`.
enum class Condition : uint8_t {
  Equal,
  NotEqual,
  AboveOrEqual,
  Below,
  Negative,
  NotNegative,
  Overflow,
  NoOverflow,
  Above,
  BelowOrEqual,
  GreaterOrEqual,
  Less,
  Greater,
  LessOrEqual,
  Always,
  Unknown,
};

// Below, A is register `a`, or 0 if there is none. B is register `b`, or else `immediate`. An
// arithmetic result is cut to `size` bytes and zero-extended to the word.
enum class OpKind : uint8_t {
  Copy,              // dst = B
  Add,               // dst = A + B
  Subtract,          // dst = A - B
  Multiply,          // dst = A * B
  Divide,            // dst = A / B, unsigned
  And,               // dst = A & B
  Or,                // dst = A | B
  Xor,               // dst = A ^ B
  ShiftLeft,         // dst = A << B
  ShiftRight,        // dst = A >> B, of A's low `size` bytes
  ShiftRightSigned,  // the same, keeping the sign
  SignExtend,        // dst = the low `size` bytes of B, sign-extended to the word
  Select,            // dst = A if `condition` holds, else B
  Mix,               // dst = something made of bits of A and B: a rotation, an insertion, a shuffle
  Unknown,           // dst = something that is no address: a quotient, a count, a flag, a float
  Load,              // dst = the `size` bytes at A + immediate, zero-extended
  Store,             // the `size` bytes at A + immediate = register `b`, or no address if none
  CopyMemory,        // B bytes at A go to where register `dst` points; no register changes
  Compare,           // the flags describe A against B, in their low `size` bytes
  ChangeFlags,       // the flags become unknown
  WriteSystem,       // the SystemRegister `immediate` = A
  // At most one of the rest ends an instruction. On Arm, bit 0 of a target says that it is Thumb.
  Branch,      // go to `immediate` if `condition` holds: of `a` against 0, or else of the flags
  Jump,        // go to B. A return is a jump too
  Call,        // dst = the next instruction's address, or push it if there is no dst; go to B
  SystemCall,  // svc, ecall, syscall: comes back. Ops before it overwrite the result registers
  ExceptionReturn,  // mret, eret, iret
  Stop,             // a trap that doesn't come back: udf, ud2, brk, unimp
  Unsupported,      // undecodable, or changes SP or PC in a way that these ops can't say
};

enum class SystemRegister : uint8_t {
  TrapVector,    // mtvec, stvec
  ProcessStack,  // Cortex-M PSP. A write of MSP is a Copy to the stack pointer
  Control,       // Cortex-M CONTROL
  Resumption,    // mepc, sepc, ELR: where an exception return goes
};

struct Op {
  enum Flag : uint8_t {
    // A Store in a register list that also saves the link register. Compilers pad such lists with
    // dead registers to make room for locals.
    kSave = 1,
    // A Load or Store relative to the thread pointer (%fs, %gs), not to address 0.
    kThreadLocal = 2,
    // A Store repeated upward an unknown number of times (rep stos).
    kRepeated = 4,
    // A Branch, Jump or Call to an A32 or Thumb target that keeps the current state, whatever bit 0
    // says (mov pc, add pc, tbb in Thumb).
    kKeepsMode = 8,
    // A SystemCall that halts or calls a debugger, and so also serves as a trap (int3, bkpt, hlt).
    kMayStop = 16,
    // Its immediate was counted from the instruction's own address.
    kFromHere = 32,
  };

  OpKind kind = OpKind::Unsupported;
  uint8_t size = 0;
  Register dst = kNoRegister;
  Register a = kNoRegister;
  Register b = kNoRegister;
  Condition condition = Condition::Always;
  uint8_t flags = 0;
  int64_t immediate = 0;
};

}  // namespace stackcheck
