#pragma once

#include "checker/image/elf_file.h"

namespace stackcheck {

// A processor that runs the code of all these files. Throws InputError if their machines differ.
Target findTarget(std::span<const ElfFile* const> files);
void refuseMixedMachines(const ElfFile& first, const ElfFile& other);

}  // namespace stackcheck
