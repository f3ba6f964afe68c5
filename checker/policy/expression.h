#pragma once

#include <string_view>

#include "checker/image/image.h"

namespace stackcheck {

// The value of sizes and symbols joined by + - * / << and parentheses, such as "__top - __bottom"
// or "(4 * 256U)". Throws InputError, with no place, unless it is from 0 to below kMostBytes.
Bytes evaluate(std::string_view expression, const Image& image);

}  // namespace stackcheck
