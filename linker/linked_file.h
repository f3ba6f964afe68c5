// What the post-pass does to a linked file. Each function throws InputError.
#pragma once

#include <string>
#include <string_view>

namespace stackcheck {

// Whether it is an ELF executable or shared library.
bool isLinkedElf(const std::string& path);

// A hash of the entry point, and of each loadable segment's addresses and bytes. Stripping a file
// or adding a section to it leaves this as it was.
std::string hashLoadableBytes(const std::string& path);

// Adds a section that isn't loaded. Of the bytes already there, only the header's e_shoff and
// e_shnum change.
void appendNoteSection(const std::string& path, std::string_view name, std::string notes);

}  // namespace stackcheck
