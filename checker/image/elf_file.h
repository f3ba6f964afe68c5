// One ELF file, checked, with 32-bit and 64-bit records widened to one form.
#pragma once

#include <llvm/BinaryFormat/ELF.h>

#include <functional>
#include <vector>

#include "checker/image/input_file.h"

namespace stackcheck {

// Only the loaders include this header, and they speak in these constants.
using namespace llvm::ELF;

struct ElfSection {
  std::string_view name;
  uint32_t type = SHT_NULL;
  uint64_t flags = 0;
  Address address = 0;
  uint64_t size = 0;
  uint32_t link = 0;
  uint32_t info = 0;
  uint64_t alignment = 0;
  MutableBytes bytes;

  bool allocated() const { return (flags & SHF_ALLOC) != 0; }
  bool holdsRelocations() const { return type == SHT_REL || type == SHT_RELA || type == SHT_RELR; }
};

struct ElfSegment {
  uint32_t type = PT_NULL;
  uint32_t flags = 0;
  Address address = 0;
  uint64_t size = 0;
  MutableBytes bytes;
};

struct ElfSymbol {
  // Section numbers that no real section has, even in a file with more than 65,279.
  static constexpr uint32_t kAbsolute = ~0U;
  static constexpr uint32_t kCommon = ~1U;

  std::string_view name;
  uint64_t value = 0;
  uint64_t size = 0;
  uint32_t section = SHN_UNDEF;
  uint8_t type = STT_NOTYPE;
  uint8_t binding = STB_LOCAL;
  uint8_t visibility = STV_DEFAULT;

  bool defined() const { return section != SHN_UNDEF; }
  bool inSection() const { return defined() && section < kCommon; }
};

struct ElfRelocation {
  uint64_t offset = 0;
  uint32_t type = 0;
  uint32_t symbol = 0;
  // Absent where the relocated field holds it (REL, RELR).
  std::optional<int64_t> addend;
};

struct ElfDynamicEntry {
  int64_t tag = DT_NULL;
  uint64_t value = 0;
};

struct ElfFile {
  // Throws InputError unless this is sound little-endian ELF for a machine that we know.
  explicit ElfFile(InputFile file);

  InputFile input;
  Machine machine = Machine::X86_64;
  unsigned wordSize = 0;
  uint16_t type = ET_NONE;
  uint32_t flags = 0;
  Address entry = 0;
  bool hasSectionTable = false;
  // Made from the program headers if the file has no section table.
  std::vector<ElfSection> sections;
  std::vector<ElfSegment> segments;
  std::vector<ElfDynamicEntry> dynamic;

  const ElfSection& section(uint32_t index) const;
  const ElfSection* sectionOfType(uint32_t sectionType) const;
  const ElfSegment* segmentOfType(uint32_t segmentType) const;
  std::optional<uint64_t> dynamicValue(int64_t tag) const;
  std::string_view stringAt(const ElfSection& table, uint64_t offset) const;
  // The whole of SHT_SYMTAB or SHT_DYNSYM. Each symbol's section exists.
  std::vector<ElfSymbol> symbols(uint32_t tableType) const;
  // RELR entries come as the machine's RELATIVE type.
  void forEachRelocation(const ElfSection& table,
                         const std::function<void(const ElfRelocation&)>& visit) const;
  std::string relocationName(uint32_t relocationType) const;

  ByteReader reader(ByteSpan bytes, std::string_view what, Address address = 0) const {
    return {bytes, address, input.path, what};
  }
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  uint16_t elfMachine_ = EM_NONE;
};

}  // namespace stackcheck
