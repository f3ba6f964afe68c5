#pragma once

#include "checker/image/elf_file.h"

namespace stackcheck {

// Loads at most one executable and any shared libraries into one address space.
Image loadLinked(std::vector<ElfFile> files);

}  // namespace stackcheck
