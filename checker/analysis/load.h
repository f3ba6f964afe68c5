#pragma once

#include <span>
#include <string>

#include "checker/image/image.h"

namespace stackcheck {

// Loads a linked file with any shared libraries, or resolves objects and archives. `entryNames`
// pull members out of archives, as a linker's --undefined does. Throws InputError.
Image loadImage(std::span<const std::string> paths, std::span<const std::string> entryNames);

}  // namespace stackcheck
