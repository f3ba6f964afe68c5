// A JSON report, read into plain structs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/workspace.h"

namespace stackcheck::test {

struct ReportedCause {
  std::string kind;
  std::string function;
  uint64_t address = 0;
  std::string message;
  std::string rule;
};

struct ReportedCall {
  uint64_t address = 0;
  std::string kind;
  std::string method;
  int64_t depth = 0;
  // Sets given by reference are spelt out here.
  std::vector<uint64_t> targets;
};

struct ReportedFunction {
  std::string name;
  std::vector<std::string> aliases;
  uint64_t address = 0;
  std::optional<int64_t> frame;
  std::optional<int64_t> bound;
  std::vector<ReportedCall> calls;
  // Those in its own code, whether or not a stack reaches them.
  std::vector<ReportedCause> causes;
  bool fragment = false;
  uint64_t size = 0;
};

struct ReportedStack {
  std::string name;
  std::string entry;
  std::string verdict;
  std::optional<int64_t> limit;
  std::string limitSource;
  std::optional<int64_t> bound;
  int64_t known = 0;
  // The name of each step: a function, or a label such as "exception frame".
  std::vector<std::string> chain;
  std::vector<ReportedCause> causes;
};

struct JsonReport {
  int status = 0;
  std::string verdict;
  std::vector<ReportedStack> stacks;
  std::vector<ReportedFunction> functions;
  std::vector<std::string> assumptions;
  std::vector<std::string> notes;

  // These throw if there is none. A function may be named by an alias.
  const ReportedFunction& function(std::string_view name) const;
  const ReportedStack& stack(std::string_view name) const;
  // The sorted names of the targets of all the function's calls, or of those of one kind.
  std::vector<std::string> callees(std::string_view name, std::string_view kind = "") const;
  // "kind function" for each cause that a stack reaches, sorted, once each.
  std::vector<std::string> causes() const;
};

JsonReport parseReport(std::string_view json);
// Runs `stackcheck ARGUMENTS --format json`. Throws, with its message, unless it exits 0 or 1.
JsonReport check(const Workspace& workspace, const std::string& arguments);

}  // namespace stackcheck::test
