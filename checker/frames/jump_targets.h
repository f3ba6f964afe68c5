// Where a computed jump can go.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "checker/frames/executor.h"
#include "checker/frames/jump_values.h"
#include "checker/frames/sweep.h"

namespace stackcheck {

struct JumpTargets {
  // Code of the jumping function itself.
  std::vector<Address> labels;
  std::vector<Address> functions;
  bool returns = false;
  // It may also be a pointer that was passed in, returned or stored.
  bool pointer = false;
  // That pointer is a base plus an offset, as a loader computes it.
  bool sum = false;
  // That pointer is put together from pieces, or decoded.
  bool scrambled = false;
  // It is the result of arithmetic that can't be followed.
  bool unknown = false;

  bool operator==(const JumpTargets&) const = default;
};

// What is known of the tables of one function. A table with no range check ends where another
// starts.
struct TableLayout {
  std::set<Address> starts;
  // The entries that were read on the assumption that their table went on.
  std::vector<Extent> guessed;
  // A table of labels seemed to lead into another function too.
  bool ledElsewhere = false;
  // Values and candidates looked at, for the budget.
  size_t work = 0;
  // Each new table makes every jump worth reading again, though few of their values change.
  std::map<std::pair<ValueId, int64_t>, Evaluation> evaluations;
};

struct JumpQuery {
  const CodeMap& code;
  const Executor& executor;
  const Trace& trace;
  // Set into each target's bit 0.
  Address mode = 0;
  std::function<bool(Address pointer)> isLabel;
  // The jump is made with SP and the return address as they were on entry.
  bool clean = false;
  // Given where a generous reading of the tables made no sense.
  Sweep* sweep = nullptr;
};

JumpTargets findJumpTargets(const JumpQuery& query, const Value& target, TableLayout& tables);

}  // namespace stackcheck
