#pragma once

#include <string_view>

namespace stackcheck {

// "0.1.0"
std::string_view version();

}  // namespace stackcheck
