#include "checker/image/input_file.h"

#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <cctype>

#include "checker/support/error.h"

namespace stackcheck {
namespace {

std::string describeText(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const auto startsRecord = [&](char mark) {
    return text.size() > 8 && text[0] == mark &&
           std::ranges::all_of(text.substr(1, 8), [](unsigned char c) { return std::isxdigit(c); });
  };
  if (startsRecord(':')) return "an Intel HEX file; give the ELF file that it was made from";
  if (startsRecord('S')) return "an S-record file; give the ELF file that it was made from";
  for (const char* word : {"GNU ld script", "SECTIONS", "MEMORY", "OUTPUT_FORMAT", "GROUP (",
                           "GROUP(", "INPUT(", "INPUT (", "ENTRY("}) {
    if (text.find(word) != std::string_view::npos) return "a linker script, not an ELF file";
  }
  return "a text file, not an ELF file";
}

std::string describe(const InputFile& file) {
  const std::string_view content = asText(file.bytes);
  if (content.empty()) return "the file is empty";
  if (file.isBitcode()) {
    return "LTO bitcode, which has no machine code yet; check the linked image";
  }
  constexpr std::pair<std::string_view, const char*> kForeign[] = {
      {"MZ", "a PE file"},
      {"\x64\x86", "a COFF object"},
      {"\x4c\x01", "a COFF object"},
      {"\xce\xfa\xed\xfe", "a Mach-O file"},
      {"\xcf\xfa\xed\xfe", "a Mach-O file"},
      {"\xca\xfe\xba\xbe", "a Mach-O file"},
      {{"\0asm", 4}, "a WebAssembly module"},
      {"UF2\n", "a UF2 image"},
      {"\x1f\x8b", "a gzip file"},
      {"!<arch>\n", "an archive inside an archive"}};
  for (const auto& [magic, name] : kForeign) {
    if (content.starts_with(magic)) return std::string(name) + "; only ELF is supported";
  }
  const std::string_view start = content.substr(0, 8192);
  return start.find('\0') == std::string_view::npos ? describeText(start) : "not an ELF file";
}

}  // namespace

bool InputFile::isArchive() const {
  return llvm::identify_magic(asText(bytes)) == llvm::file_magic::archive;
}

bool InputFile::isBitcode() const {
  return llvm::identify_magic(asText(bytes)) == llvm::file_magic::bitcode;
}

bool InputFile::isElf() const { return asText(bytes).starts_with("\177ELF"); }

InputFile openInput(const std::string& path, const std::string& label) {
  namespace fs = llvm::sys::fs;
  fs::file_status status;
  if (const std::error_code error = fs::status(path, status)) {
    throw InputError(label, error.message());
  }
  if (fs::is_directory(status)) throw InputError(label, "a directory, not an ELF file");
  if (!fs::is_regular_file(status)) throw InputError(label, "not a regular file");
  auto buffer = llvm::WritableMemoryBuffer::getFile(path);
  if (!buffer) throw InputError(label, buffer.getError().message());
  const MutableBytes bytes(reinterpret_cast<uint8_t*>((*buffer)->getBufferStart()),
                           (*buffer)->getBufferSize());
  return {label, bytes, std::move(*buffer)};
}

void refuseInput(const InputFile& file) { throw InputError(file.path, describe(file)); }

}  // namespace stackcheck
