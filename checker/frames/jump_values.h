// The numbers that a computed jump's target can be, found by evaluating its definitions over sets.
#pragma once

#include <vector>

#include "checker/frames/trace.h"

namespace stackcheck {

struct JumpQuery;

inline constexpr int64_t kMostUncheckedEntries = 2048;

struct Candidate {
  int64_t number = 0;
  // If it comes from a table: the entry, and where the table starts.
  Address entry = 0;
  Address table = 0;
  // No comparison kept its index in range, so it may lie past the table's end.
  bool unchecked = false;

  bool operator==(const Candidate&) const = default;
};

struct CandidateSet {
  std::vector<Candidate> list;
  bool returns = false;
  bool pointer = false;
  bool sum = false;
  bool scrambled = false;
  bool failed = false;
  // The list merely counts up from zero for an index of which nothing is known.
  bool endless = false;
  bool doubtful = false;

  bool onlyNumbers() const { return !returns && !pointer && !failed; }
  void add(const CandidateSet& other);
};

// A copy of some of a trace's definitions.
class Slice {
 public:
  void add(const Trace& trace, ValueId id);
  bool isPartOf(const Trace& trace) const;
  size_t size() const { return definitions_.size() + inputs_.size(); }

 private:
  std::vector<std::pair<ValueId, Definition>> definitions_;
  std::vector<Value> inputs_;
};

struct Evaluation {
  CandidateSet candidates;
  bool readEndlessTable = false;
  size_t work = 0;
  // It holds for as long as these two do.
  Value target;
  Slice read;
};

// An index of which nothing is known is given the first `endlessCount` numbers.
Evaluation evaluateJump(const JumpQuery& query, const Value& target, int64_t endlessCount);

}  // namespace stackcheck
