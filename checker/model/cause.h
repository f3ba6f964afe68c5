#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "checker/model/units.h"

namespace stackcheck {

enum class CauseKind : uint8_t {
  Recursion,     // a cycle of calls with no stated depth
  Indirect,      // a call whose targets aren't all known
  Dynamic,       // alloca, a variable-length array, or a loop that pushes
  External,      // code that isn't in the input
  Undecoded,     // bytes that are no known instruction
  StackPointer,  // a change of the stack pointer that isn't understood
  StackSwitch,   // code that goes on with another stack
  Jump,          // a jump whose targets aren't all known
  Budget,        // more work than the analysis allows itself
  Task,          // a task or handler that can't be identified
};

// The name in reports, such as "stack-pointer".
std::string_view causeKindName(CauseKind kind);
// Whether a cause of this kind leaves the frame of its own function unknown.
bool hidesFrame(CauseKind kind);

// Something that can't be known. It makes every bound above it unknown.
struct Cause {
  CauseKind kind = CauseKind::Undecoded;
  FunctionId function = kNoFunction;
  Address address = 0;
  // Reads on from the function's name: "allocates a variable amount of stack".
  std::string message;
  // For recursion: one cycle in call order, starting at `function`, and its bytes per level.
  std::vector<FunctionId> cycle;
  Bytes bytesPerLevel = 0;
  // The policy rule that would settle it, as TOML. Set only in a Result.
  std::string rule;
};

}  // namespace stackcheck
