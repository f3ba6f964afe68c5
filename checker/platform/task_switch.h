#pragma once

#include "checker/image/image.h"
#include "checker/model/program.h"

namespace stackcheck {

// How far a Cortex-M handler stores below the process stack pointer that it reads, as an RTOS's
// PendSV does to save a task's registers. It saves floating-point ones only for a task that has
// them.
Bytes savedBelowProcessStack(const Image& image, const Function& handler, bool floatingPoint);

}  // namespace stackcheck
