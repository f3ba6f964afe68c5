#pragma once

#include "checker/image/elf_file.h"

namespace stackcheck {

// Stands in for a missing section table: the tables that the program headers and the dynamic
// section point to, and what lies between them in each segment.
std::vector<ElfSection> sectionsFromSegments(const ElfFile& elf);

}  // namespace stackcheck
