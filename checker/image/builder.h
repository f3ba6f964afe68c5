// What loading linked files and resolving objects have in common: symbols, made-up addresses, and
// the last steps that make an Image.
#pragma once

#include <unordered_map>

#include "checker/image/elf_file.h"

namespace stackcheck {

class ImageBuilder {
 public:
  // How far apart made-up addresses are, so that a small offset from one doesn't reach the next.
  static constexpr Address kMadeUpStride = 256;

  Image image;

  // Made-up addresses start here. Call this before anything below.
  void setFirstFreeAddress(Address address) { nextFree_ = address; }
  Address importAddress(std::string_view name, bool weak);
  Address resolvedAddress(Address resolver);
  // What a TLS descriptor calls: the loader's function that finds a thread-local variable.
  Address descriptorAddress() { return importAddress("_dl_tlsdesc_dynamic", false); }
  // Adds a defined symbol whose value is now `address`, or a mapping, or nothing if it only
  // serves the assembler. STT_FILE symbols name the file of the locals that follow them.
  void addSymbol(const ElfSymbol& symbol, Address address, bool exported);
  void endSymbolTable() { file_ = {}; }
  // Reads `section` if it is an unwind table. Its code and exception tables must be relocated.
  void addUnwindTable(const ElfSection& section, Address address, std::string_view path);

  Image finish();

 private:
  Address madeUpAddress();
  void finishSymbols();

  Address nextFree_ = 0;
  std::string_view file_;
  std::unordered_map<std::string_view, size_t> imports_;
  std::unordered_map<Address, Address> resolved_;
};

}  // namespace stackcheck
