#pragma once

#include "checker/image/elf_file.h"

namespace stackcheck {

// What the analysis needs to know of an allocated section.
Section describeSection(const ElfFile& elf, const ElfSection& section);
Module::Unloaded describeUnloaded(const ElfSection& section);

// The sections that a linked file puts in memory, sorted and with no overlap.
std::vector<Section> loadedSections(const ElfFile& elf, Address bias);

// Sorts the sections. Where two overlap, the one that comes first in the list keeps the addresses.
std::vector<Section> withoutOverlaps(std::span<const Section> sections);

}  // namespace stackcheck
