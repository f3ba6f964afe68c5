// The record of a passed check, which the post-pass can leave in an image as an ELF note.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "checker/model/program.h"
#include "checker/model/result.h"

namespace stackcheck {

inline constexpr std::string_view kRecordSection = ".note.stackcheck.result";

// Adds each stack's bound and limit, and a hash of the loadable bytes. Throws InputError, and may
// then leave the file damaged, so give it one that is renamed into place afterwards.
void addRecord(const std::string& path, const Program& program, const Result& result);

// A line for a report on that file, given its section kRecordSection.
std::string describeRecord(const std::string& path, std::span<const uint8_t> section);

}  // namespace stackcheck
