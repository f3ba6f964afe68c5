// What the C++ runtime does that depends on the program, and so can't be a rule in a file.
#pragma once

#include "checker/platform/platform.h"

namespace stackcheck {

// A catch or a dynamic_cast recurses through the bases of a class. States that recursion's depth,
// from the deepest hierarchy among the image's type_info objects.
void boundWalksOfClasses(const Image& image, Program& program);

// An exception carries its destructor and the handlers that end the program through the unwinder,
// where no flow can be followed. Gives those calls the functions that the program hands over.
void resolveCallsOfExceptions(const Evidence& evidence, Program& program);

}  // namespace stackcheck
