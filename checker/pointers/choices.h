// A choice between a few constants, made by a branch or by arithmetic on a mask. Compilers choose
// between two addresses this way, so neither need appear in the code whole.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include "checker/frames/trace.h"

namespace stackcheck {

using Choices = llvm::SmallVector<int64_t, 4>;

// Empty if the value doesn't look like such a choice.
Choices choicesOf(const Trace& trace, const Value& value);
Choices choicesOf(const Trace& trace, const Definition& definition);

}  // namespace stackcheck
