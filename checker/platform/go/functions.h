#pragma once

#include "checker/model/program.h"
#include "checker/platform/go/function_table.h"

namespace stackcheck::go {

// The functions and calls, as Go's linker sees them. Function i is the table's entry i, and
// stand-ins for the targets of indirect calls and for C code follow.
Program readFunctions(const Image& image, const FunctionTable& table);

}  // namespace stackcheck::go
