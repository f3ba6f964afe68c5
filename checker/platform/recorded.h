#pragma once

#include "checker/platform/platform.h"

namespace stackcheck {

// An image in which `stackcheck link --note` has recorded its result.
std::unique_ptr<Platform> recogniseRecord(const Image& image);

}  // namespace stackcheck
