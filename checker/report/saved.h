#pragma once

#include <optional>
#include <string>

#include "checker/model/program.h"
#include "checker/model/result.h"

namespace stackcheck {

// As much of an analysis as a comparison needs.
struct SavedReport {
  Program program;
  Result result;
};

// Reads a JSON report. Returns nothing if the text isn't JSON by its first character, and throws
// InputError, naming `path`, if it is but is no report.
std::optional<SavedReport> parseSavedReport(std::string_view text, const std::string& path);

}  // namespace stackcheck
