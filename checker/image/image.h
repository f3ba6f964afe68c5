// A program in memory, as a loader would leave it: one address space, with relocations applied.
// A linked file, an executable with its shared libraries, and resolved objects all look alike here.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checker/image/target.h"
#include "checker/model/units.h"

namespace stackcheck {

using ByteSpan = std::span<const uint8_t>;

struct Section {
  std::string_view name;
  Address address = 0;
  uint64_t size = 0;
  // Empty for a section that starts as zeros.
  ByteSpan bytes;
  bool executable = false;
  // False also for what only the loader writes: the GOT, RELRO data, init arrays.
  bool writable = false;
  // Unwind tables, dynamic symbols, relocations, notes: code addresses here aren't pointers.
  bool metadata = false;
  // RELRO data of a program that holds its own loader, which sets variables here before it
  // protects them. Only the addresses in it are constant.
  bool setAtStartUp = false;

  bool contains(Address at) const { return at - address < size; }
};

enum class SymbolKind : uint8_t {
  Function,
  Object,
  Label,  // no type, or absolute
  Import  // undefined: its address is made up and lies in no section
};

struct Symbol {
  std::string_view name;
  // The source file that the symbol table gives a local symbol.
  std::string_view file;
  Address address = 0;
  uint64_t size = 0;
  SymbolKind kind = SymbolKind::Label;
  bool global = false;
  bool weak = false;
  // Callable from outside: in the dynamic symbol table, or global in an object that was named.
  bool exported = false;
  bool thumb = false;
};

// An Arm, AArch64 or RISC-V mapping symbol. It holds up to the next one or its section's end.
struct Mapping {
  enum Kind : uint8_t { Code, Thumb, Data };
  Address address = 0;
  Kind kind = Code;
};

// The code that one FDE of .eh_frame, or one entry of .ARM.exidx, covers.
struct UnwindRange {
  Address begin = 0;
  // Equal to `begin` for exidx, whose entries have no end and may cover several functions.
  Address end = 0;
  // A frame is already open at `begin`, as in the cold part of a function.
  bool inFrame = false;
};

// An exception thrown in [begin, end) resumes at `pad`.
struct LandingPad {
  Address begin = 0;
  Address end = 0;
  Address pad = 0;
  // Pushed arguments that the unwinder pops on the way (DW_CFA_GNU_args_size).
  Bytes argumentBytes = 0;
};

// A function that the loader picks by calling `resolver` (IFUNC, IRELATIVE). Slots that refer to it
// hold `address`, which is made up and lies in no section. Its symbol has that address too.
struct ResolvedFunction {
  Address address = 0;
  Address resolver = 0;
};

// One linked file in the image, or all the objects together.
struct Module {
  std::string path;
  // What was added to the file's addresses. It is 0 for the first module.
  Address bias = 0;
  // Sections that aren't loaded, such as debug info and notes, relocated but still compressed.
  struct Unloaded {
    std::string_view name;
    ByteSpan bytes;
    bool compressed = false;
  };
  std::vector<Unloaded> unloaded;
};

enum class ImageKind : uint8_t { Executable, SharedLibrary, Objects };

struct Image {
  Target target;
  ImageKind kind = ImageKind::Executable;
  std::vector<Module> modules;
  // With the Thumb bit, as the file has it.
  std::optional<Address> entry;
  // Where i386 PLT entries expect %ebx to point.
  std::optional<Address> globalOffsetTable;

  // Each of these is sorted by address. Sections don't overlap.
  std::vector<Section> sections;
  std::vector<Symbol> symbols;
  std::vector<Mapping> mappings;
  std::vector<UnwindRange> unwindRanges;
  std::vector<LandingPad> landingPads;
  std::vector<ResolvedFunction> resolvedFunctions;
  // Set if relocations name every word that holds an address (PIE, shared libraries, objects).
  // Slots that only a PLT entry reads are left out.
  std::optional<std::vector<Address>> pointerWords;

  // Absolute symbols, such as sizes and settings, whose values only happen to lie in code or
  // constants. They mark no place there, so only symbolNamed() knows them.
  std::vector<Symbol> numbers;

  // What loading took for granted, for the report.
  std::vector<std::string> assumptions;

  // Keeps alive whatever the views above point into.
  std::vector<std::shared_ptr<const void>> storage;

  const Section* sectionAt(Address address) const;
  const Section* sectionNamed(std::string_view name) const;
  // A global symbol wins over a local one. This is a linear search.
  const Symbol* symbolNamed(std::string_view name) const;
  std::optional<Mapping::Kind> mappingAt(Address address) const;
  // From this address to the end of its section. Empty if the file holds no bytes for it.
  ByteSpan bytesFrom(Address address) const;
  // The little-endian value of up to 8 bytes when the program starts.
  std::optional<uint64_t> read(Address address, unsigned size) const;
  // The same, if the program can't change it.
  std::optional<uint64_t> readConstant(Address address, unsigned size) const;
};

}  // namespace stackcheck
