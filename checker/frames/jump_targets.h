// Where a computed jump can go, found by evaluating the definitions of its target over sets.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "checker/frames/executor.h"

namespace stackcheck {

struct JumpTargets {
  // Code of the jumping function itself.
  std::vector<Address> labels;
  std::vector<Address> functions;
  bool returns = false;
  // It may also be a pointer that was passed in, returned or stored.
  bool pointer = false;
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
};

struct JumpQuery {
  const CodeMap& code;
  const Executor& executor;
  const Trace& trace;
  // Set into each target's bit 0.
  Address mode = 0;
  std::function<bool(Address pointer)> isLabel;
};

JumpTargets findJumpTargets(const JumpQuery& query, const Value& target, TableLayout& tables);

}  // namespace stackcheck
