// Which entries of a table are targets of a jump. Little in an image says where a table ends.
#pragma once

#include "checker/frames/jump_targets.h"

namespace stackcheck {

// Adds the targets among one table's candidates, which are sorted by entry. Returns whether the
// table ends before they do. With `endless`, they are only the first of the index's values.
bool acceptTable(const JumpQuery& query, std::span<const Candidate> entries, bool endless,
                 TableLayout& tables, JumpTargets& result);

// The same for a jump to an address plus a multiple of an unknown number, as into an unrolled loop.
bool acceptUnrolledLoop(const JumpQuery& query, std::span<const Candidate> steps,
                        TableLayout& tables, JumpTargets& result);

}  // namespace stackcheck
