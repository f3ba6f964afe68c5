// Loops that copy memory a byte or a word at a time. Read as single stores, they would mix up every
// field that they copy.
#pragma once

#include <optional>

#include "checker/frames/trace.h"

namespace stackcheck {

struct CopyLoop {
  // Where the copy reads or writes on its first turn, or before.
  struct Start {
    Value base;
    int64_t offset = 0;
  };
  Start to;
  Start from;
};

// Set if the store writes what was just loaded, and the two addresses go up together.
std::optional<CopyLoop> copyLoopOf(const Trace& trace, const StoreEvent& store);

}  // namespace stackcheck
