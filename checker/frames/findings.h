// What is kept of each function's interpretation, and the rounds that bring them all to agree.
#pragma once

#include <vector>

#include "checker/frames/interpreter.h"

namespace stackcheck {

struct FoundCall {
  Address at = 0;
  Bytes depth = 0;
  std::optional<Address> callee;
  bool tail = false;
  bool onNewStack = false;
};

struct Findings {
  bool interpreted = false;
  bool confused = false;
  bool usesFloatingPoint = false;
  bool writesSystemState = false;
  bool guessedTableEnds = false;
  bool resumesContext = false;
  Bytes frame = 0;
  std::vector<FoundCall> calls;
  std::vector<CauseEvent> causes;
  std::vector<Address> codeConstants;
  std::vector<Address> absorbed;
  // The instructions that it runs, apart from those within its symbol's size.
  std::vector<Extent> code;
};

// Interprets every routine, adding those that it discovers to `code` and settling all summaries.
// The result runs parallel to code.routines(), and doesn't depend on the number of threads.
std::vector<Findings> interpretAll(CodeMap& code);

}  // namespace stackcheck
