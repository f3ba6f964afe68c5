#pragma once

#include <vector>

#include "checker/frames/recover.h"
#include "checker/image/debug_types.h"

namespace stackcheck {

// What a platform knows about code pointers that the code doesn't show.
struct PointerHints {
  // A function that starts a task: its arguments go to the task, which runs on a stack of its own.
  struct Spawner {
    FunctionId function = kNoFunction;
    unsigned entryArgument = 0;
    // The argument that the task receives, if the function still has it.
    std::optional<unsigned> dataArgument;
  };
  std::vector<Spawner> spawners;
  // Entries that the user named. Those that nothing in the image calls may be passed anything.
  std::vector<FunctionId> entries;
};

// Gives each indirect call its targets, and removes its cause if those are all that it can reach.
// Returns the fixed addresses that calls reach and that have no function yet: if there are any, the
// program is incomplete, and must be recovered again with them among its entries.
std::vector<Address> resolveIndirectCalls(const CodeMap& code, const DebugTypes& types,
                                          const PointerHints& hints, Program& program);

}  // namespace stackcheck
