#pragma once

#include <string>
#include <string_view>

#include "checker/policy/rules.h"

namespace stackcheck {

// Where include/stackcheck.h puts its records.
inline constexpr std::string_view kMarkerSection = ".stackcheck";

// Adds the rules in that section's bytes. Throws InputError, naming `path`.
void readMarkers(std::string_view section, const std::string& path, Policy& policy);

}  // namespace stackcheck
