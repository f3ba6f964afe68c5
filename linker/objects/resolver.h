// Which objects take part, and which definition each name has.
#pragma once

#include <deque>
#include <unordered_map>

#include "checker/image/elf_file.h"

namespace stackcheck::objects {

struct Object;

struct Global {
  // Null while it is undefined.
  const Object* object = nullptr;
  const ElfSymbol* symbol = nullptr;
  // Some reference to it isn't weak.
  bool required = false;
  // The largest of its common definitions, and where the layout put it.
  uint64_t commonSize = 0;
  Address commonAddress = 0;
};

struct Object {
  // Where the layout put a section. One that isn't loaded has its offset for an address.
  struct Placement {
    bool discarded = false;
    Address address = 0;
    MutableBytes bytes;
  };

  ElfFile elf;
  // Given on the command line, alone or as part of a whole archive.
  bool named = false;
  std::vector<ElfSymbol> symbols;
  // One for each symbol. Null where it stands for itself, as a local one does.
  std::vector<Global*> globals;
  // One for each section.
  std::vector<Placement> placements;
};

struct Resolution {
  std::deque<Object> objects;
  std::unordered_map<std::string_view, Global> globals;
};

// With only archives, and no entry that they define, every member takes part.
Resolution resolve(std::span<const InputFile> inputs, std::span<const std::string> entryNames);

}  // namespace stackcheck::objects
