// One function's trace, and how its values read as pointer arithmetic.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include "checker/frames/interpreter.h"
#include "checker/image/debug_types.h"
#include "checker/model/program.h"
#include "checker/pointers/location.h"

namespace stackcheck {

// Unlike std::abs, it takes the lowest number, which programs use as a sign bit.
inline int64_t magnitude(int64_t number) { return number == kNoLow ? kNoHigh : std::abs(number); }

struct Body {
  // The live events of a detailed trace. `calls` keeps its indexes.
  Trace trace;
  // Parallel to trace.calls: what constants and tables say of each indirect call.
  std::vector<JumpTargets> tables;
  bool maySwitchTasks = false;
};

// A load or a store.
struct Access {
  FunctionId function = kNoFunction;
  Address at = 0;
  Register baseRegister = kNoRegister;
  Value base;
  int64_t offset = 0;
};

uint64_t codeBytes(const Image& image);

// Interprets every function that has code. The result runs parallel to `functions`.
std::vector<Body> readBodies(const CodeMap& code, std::span<const Function> functions);

// Where a variable lies, counting from the function's first stack pointer.
std::optional<int64_t> frameOffsetOf(const Abi& abi, const Trace& trace,
                                     const VariableLocation& variable);
// The offsets in the frame at which its variables start, sorted. The first is the frame's bottom.
std::vector<int64_t> variableStarts(const Abi& abi, const Trace& trace,
                                    std::span<const VariableLocation> variables);

// Whether, added to something, the value is surely the index and not the pointer.
bool isIndex(const Trace& trace, const Value& value);
// Whether it may be some bytes of a pointer, as against the result of a calculation.
bool mayBePiece(const Trace& trace, const Value& value, int depth = 0);
// How adding the value moves a pointer.
Step stepOf(const Trace& trace, const Value& value);

// A merge, seen as some starting values plus what loops add to them.
struct Induction {
  llvm::SmallVector<std::pair<Value, Step>, 4> starts;
};
Induction inductionOf(const Trace& trace, ValueId merge);

}  // namespace stackcheck
