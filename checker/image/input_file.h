#pragma once

#include <memory>
#include <string>

#include "checker/image/bytes.h"

namespace stackcheck {

// A private view of a file: relocating its bytes doesn't change the file.
struct InputFile {
  // For a member of an archive: "libc.a(printf.o)".
  std::string path;
  MutableBytes bytes;
  std::shared_ptr<const void> storage;

  bool isArchive() const;
  bool isBitcode() const;
  bool isElf() const;
};

// `label` stands for the path in messages.
InputFile openInput(const std::string& path, const std::string& label);
inline InputFile openInput(const std::string& path) { return openInput(path, path); }

// Throws an InputError that says what this file is, when it isn't ELF.
[[noreturn]] void refuseInput(const InputFile& file);

}  // namespace stackcheck
