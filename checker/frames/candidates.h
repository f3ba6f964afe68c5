// Addresses in code that are stored or computed, but that no symbol names and no call reaches.
//
// Without symbols, that is how most callbacks are found. But it may as well be a case of a switch,
// a number, or a string that a linker script put among the code. A false function has false causes,
// and cuts a real one in two, so each address is tried before it is accepted.
#pragma once

#include <span>
#include <vector>

#include "checker/frames/findings.h"

namespace stackcheck {

class Candidates {
 public:
  explicit Candidates(CodeMap& code);

  void propose(Address pointer);
  // Adds a routine for each proposal that reads as a function. The rest are data, or are held back.
  void tryProposals();
  // For when all routines are interpreted: drops what is held and lies inside one of them, and adds
  // routines for some of the others. Returns false if it added none.
  bool release(std::span<const Findings> findings);

 private:
  enum class Verdict : uint8_t { Function, Confused, Fragment, Data };

  Verdict judge(Interpreter& interpreter, Address pointer) const;
  std::vector<Verdict> judgeAll(std::span<const Address> pointers) const;
  bool readsAsData(Interpreter& interpreter, Address pointer) const;

  CodeMap& code_;
  // Even local functions have symbols, so code without one is rare.
  bool hasAllSymbols_;
  FlatMap<bool> seen_;
  std::vector<Address> proposed_;
  std::vector<Address> held_;
  unsigned releases_ = 0;
};

}  // namespace stackcheck
