#pragma once

#include "checker/model/program.h"
#include "checker/model/result.h"

namespace stackcheck {

// Bounds every function and judges every stack, in time linear in the program.
Result solve(const Program& program);

}  // namespace stackcheck
