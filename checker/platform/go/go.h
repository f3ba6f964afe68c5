#pragma once

#include "checker/image/debug_info.h"
#include "checker/platform/platform.h"

namespace stackcheck {

// A linked Go program, whose stacks are its chains of nosplit functions.
std::unique_ptr<Platform> recogniseGo(const Image& image);

// The lines in a Go program's function table, which stripping keeps. Null for any other image. The
// image must outlive the result.
std::shared_ptr<const LineMap> makeGoSourceMap(const Image& image);

}  // namespace stackcheck
