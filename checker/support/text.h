#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "checker/model/units.h"

namespace stackcheck {

// The file's text with no byte-order mark, and with CRLF as LF. Throws InputError.
std::string readTextFile(const std::string& path);
std::string_view withoutByteOrderMark(std::string_view text);

// Reads "2048", "0x800", "2K", "2KiB" or "8M". The result is below kMostBytes.
std::optional<Bytes> parseSize(std::string_view text);
// The error message for text that parseSize refuses.
std::string notASize(std::string_view text);

// One line of valid UTF-8 that can't steer a terminal: other bytes are written as \x1b.
std::string printable(std::string_view text);
// The same in at most `width` bytes, with "..." in place of the middle.
std::string shortened(std::string_view text, size_t width);

// "1 function", "2 functions"
std::string counted(int64_t count, std::string_view noun);

// "src/main.c" gives "main.c".
std::string_view baseName(std::string_view path);

}  // namespace stackcheck
