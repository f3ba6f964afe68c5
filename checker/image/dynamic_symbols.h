// Symbol look-up across an executable and its libraries, as the dynamic loader does it.
#pragma once

#include <unordered_map>

#include "checker/image/elf_file.h"

namespace stackcheck {

struct LinkedFile {
  explicit LinkedFile(ElfFile file);

  struct Version {
    std::string_view name;
    // Not the default: only a reference to this very version finds it.
    bool hidden = false;
  };

  ElfFile elf;
  Address bias = 0;
  std::vector<ElfSymbol> dynamicSymbols;

  bool isLibrary() const;
  // The name by which other files ask for this one.
  std::string_view soname() const;
  std::vector<std::string_view> needed() const;
  // One for each dynamic symbol.
  std::vector<Version> versions() const;
  Address addressOf(const ElfSymbol& symbol) const {
    return symbol.section == ElfSymbol::kAbsolute ? symbol.value : symbol.value + bias;
  }
};

// Puts the executable first and its libraries in the loader's breadth-first order.
void sortInLoadOrder(std::vector<LinkedFile>& files);

class DynamicScope {
 public:
  struct Definition {
    const LinkedFile* file = nullptr;
    const ElfSymbol* symbol = nullptr;
    LinkedFile::Version version;
  };

  explicit DynamicScope(std::span<const LinkedFile> files);

  // What symbol `index` of `file` binds to. A copy relocation looks in the other files only.
  std::optional<Definition> find(const LinkedFile& file, uint32_t index, bool forCopy) const;
  // No other file can be loaded at start-up, so a weak symbol that isn't found is null.
  bool complete() const { return complete_; }

 private:
  std::span<const LinkedFile> files_;
  std::vector<std::vector<LinkedFile::Version>> versions_;
  std::unordered_map<std::string_view, std::vector<Definition>> definitions_;
  bool complete_ = false;
};

}  // namespace stackcheck
