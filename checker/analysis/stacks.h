// Which stacks are checked.
#pragma once

#include <vector>

#include "checker/analysis/analyse.h"
#include "checker/image/image.h"
#include "checker/policy/function_names.h"

namespace stackcheck {

// For an input in which no platform found a stack.
void addDefaultStacks(const Image& image, Program& program);

// Applies --entry and --limit, and returns the indexes of the stacks to check. Throws InputError.
std::vector<size_t> chooseStacks(const Request& request, const FunctionNames& names,
                                 Program& program);

}  // namespace stackcheck
