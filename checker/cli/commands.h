// The commands, once their arguments are parsed. Each returns its exit status or throws InputError.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/analysis/analyse.h"
#include "checker/report/formats.h"
#include "checker/support/output.h"

namespace stackcheck {

inline constexpr int kExitPass = 0;
inline constexpr int kExitFail = 1;
inline constexpr int kExitBadInput = 2;

enum class Format : uint8_t { Text, Json, Sarif, Html, Dot, Markdown };

struct CheckOptions {
  // With no --policy, its policyFile is ./stackcheck.toml if that exists.
  Request request;
  Format format = Format::Text;
  // Empty for standard output.
  std::string output;
  // --all: text isn't cut to one screen.
  bool all = false;
};

struct LinkOptions {
  // Its request has no inputs.
  CheckOptions check;
  // What follows "--". Never empty.
  std::vector<std::string> command;
  // --note: record the result in the image.
  bool note = false;
};

struct ScriptOptions {
  std::vector<std::string> files;
  // As typed, split at commas. It may hold "all".
  std::vector<std::string> architectures = {"amd64"};
  std::optional<Bytes> limit;
  Format format = Format::Text;
  std::string output;
};

struct DiffOptions {
  // Its request has no inputs.
  CheckOptions check;
  std::string oldFile;
  std::string newFile;
  // Fail if a stack grew by more than this.
  std::optional<Bytes> mostGrowth;
};

int runCheck(const CheckOptions& options);
int runLink(const LinkOptions& options);
int runScript(const ScriptOptions& options);
int runWhy(const std::string& function, const CheckOptions& options);
int runInit(const CheckOptions& options);
int runDiff(const DiffOptions& options);

// analyse(), with a progress line. It refuses an output file that is one of the files to be read.
Analysis analyseWithProgress(const CheckOptions& options);
// What `check` prints, and the status with which it exits.
void writeReport(Output& out, const Analysis& analysis, Format format, bool all = false);
int exitStatus(Verdict verdict);

inline Subject subjectOf(const Analysis& analysis) {
  return {analysis.program, analysis.result, *analysis.sources};
}
inline Length lengthOf(bool all) { return all ? Length::Whole : Length::OneScreen; }

}  // namespace stackcheck
