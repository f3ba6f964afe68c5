// Gives each section of each object its place, and copies its bytes there.
#pragma once

#include "linker/objects/resolver.h"

namespace stackcheck::objects {

struct Layout {
  // The sections that are loaded, in address order.
  std::vector<ElfSection> loaded;
  std::vector<ElfSection> unloaded;
  // Room is left at these for what relocation adds. Veneers follow the code.
  Address globalOffsetTable = 0;
  Address veneers = 0;
  Address end = 0;
  // Symbols that a linker defines, such as __init_array_start.
  std::unordered_map<std::string, Address> provided;
  std::vector<std::shared_ptr<const void>> storage;
};

inline constexpr unsigned kVeneerSize = 8;

Layout layOut(Resolution& resolution);

}  // namespace stackcheck::objects
