// A small static linker: resolver.h picks the definitions, layout.h gives sections addresses, and
// relocate.h fills in the references. Nothing is relaxed or discarded as unused.
#pragma once

#include "checker/image/input_file.h"

namespace stackcheck {

// `inputs` are objects and archives, in link order. Throws InputError.
Image linkObjects(std::span<const InputFile> inputs, std::span<const std::string> entryNames);

}  // namespace stackcheck
