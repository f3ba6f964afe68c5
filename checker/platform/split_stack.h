#pragma once

#include "checker/platform/platform.h"

namespace stackcheck {

// x86 code built with -fsplit-stack, whose stacks are the chains that run with no check.
std::unique_ptr<Platform> recogniseSplitStack(const Image& image);

}  // namespace stackcheck
