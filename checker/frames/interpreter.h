// The abstract interpreter, for every instruction set.
//
// It follows instructions, not symbols. A return is a jump to the value that the link register had
// on entry; a jump to another function is a call followed by a jump to the return address; and a
// callee that can't be summarised is run as part of its caller.
#pragma once

#include "checker/frames/block_graph.h"
#include "checker/frames/executor.h"
#include "checker/frames/facts.h"

namespace stackcheck {

// One interpreter serves one thread, and keeps its memory from function to function.
class Interpreter {
 public:
  explicit Interpreter(const CodeMap& code);

  // The trace holds until the next call. See Executor for `detailed` and `arguments`.
  const Trace& interpret(const Routine& routine, bool detailed = false,
                         std::span<const KnownValue> arguments = {});
  // Only the first reading, which is enough to tell whether an address starts a function.
  const Trace& glanceAt(const Routine& routine);
  std::vector<Extent> ranCode() const { return listing_.ranCode(); }
  Summary summary() const;
  // The functions whose summaries it relied on.
  const std::vector<Address>& dependencies() const { return dependencies_; }
  // Whether the last function has a cause that another reading of its code might not have.
  bool isConfused() const;
  bool guessedTableEnds() const { return !tables_.guessed.empty(); }
  bool resumesContext() const { return resumesContext_; }
  // What a value of the last trace can be, taken as a code pointer.
  JumpTargets targetsOf(const Value& value);

 private:
  // The readings that are tried in turn, while the function stays confused.
  struct Reading {
    // A call doesn't return if that would bring another depth to the code after it.
    bool doubtsReturns = false;
    bool absorbsCallees = true;
    // Any small callee runs as part of the function.
    bool absorbsSnippets = false;
    // Instructions other than calls can throw.
    bool trapsThrow = false;
    // See sketch.cpp.
    bool sketch = false;
  };
  // A callee that runs as part of the function.
  struct Context {
    uint32_t parent = 0;
    uint32_t depth = 0;
    Address returnTo = 0;
    Extent caller;
  };

  // What the last instruction was, padding aside.
  enum class After : uint8_t { Other, Call, SystemCall, Trap };

  void start(const Routine& routine, bool detailed, std::span<const KnownValue> arguments);
  Reading attemptPlainly(bool sketch);
  bool sketchSuffices() const;
  void attempt(Reading reading);
  void settle();
  bool exhaustsBudget();
  bool seemsToOverrunTable() const;
  bool isSnippet(const Routine* routine) const;
  bool callsSnippet() const;
  bool resolveJumps(size_t firstRun);
  bool releaseDeferred();
  bool missesLandingPads() const;
  bool hasCause(std::initializer_list<CauseKind> kinds) const;
  void run(BlockId id);
  ValueId allocateIds(LineId first);
  bool passesPredicate(const Line& line);
  bool execute(const Line& line, ValueId firstId);
  void fallOut(const Line& line);
  bool goesOnAfterCall(const Line& line);
  bool onlyPadding(Address pointer, Address end);
  void fallInto(LineId next);
  void flowTo(const State& state, LineId line, FlagStates flags);

  // In control.cpp. Those that return a bool say whether the next line runs.
  bool transfer(const Op& op);
  bool branch(const Op& op);
  bool branchOnRegister(const Op& op);
  bool call(const Op& op);
  void jump(const Op& op);
  bool missesTable(const Value& target);
  void reachLabels(const std::vector<Address>& labels);
  void followTargets(const Value& value, const JumpTargets& targets);
  void goTo(Address pointer, bool computed);
  void enterFunction(Address pointer);
  void absorb(Address pointer);
  bool startContext(Address pointer, Register link);
  void callThenResume(CallEvent call, const Summary& callee);
  bool recordCall(CallEvent call, const Summary& callee, Bytes pushed);
  void reachLandingPad(const LandingPad& pad);
  const LandingPad* landingPadAt(Address address) const;
  void recordReturn();
  void returnFromException();
  void resumeAt(const Value& target);
  void leaveOddly(CauseKind kind, const char* message);
  // Whether SP and the return address are as they were on entry.
  bool isClean();
  bool isNull(Address pointer) const;
  Summary summaryOf(Address pointer);
  std::vector<Address> takenLabels() const;
  bool isLabel(Address pointer, Address jumpAt, uint32_t context) const;
  Address modeFor(const Op& op) const;

  const CodeMap& code_;
  const Abi& abi_;
  Trace trace_;
  Listing listing_;
  Executor executor_;
  BlockGraph blocks_;

  const Routine* routine_ = nullptr;
  bool detailed_ = false;
  std::span<const KnownValue> arguments_;
  std::span<const LandingPad> landingPads_;
  Reading reading_;
  TableLayout tables_;
  std::optional<Sweep> sweep_;
  std::vector<Address> dependencies_;
  std::vector<Context> contexts_;
  std::map<std::pair<uint32_t, Address>, uint32_t> contextIds_;
  std::vector<std::pair<BlockId, Address>> jumps_;  // with the mode of their targets
  std::vector<std::pair<Address, BlockId>> deferred_;
  // Each long list of labels, with its number and the first jump to have it.
  std::map<std::vector<Address>, std::pair<uint32_t, BlockId>> tableIds_;
  std::vector<const std::vector<Address>*> sharedTables_;
  size_t steps_ = 0;
  bool resumesContext_ = false;

  // The run of one block.
  BlockId block_ = kNoBlock;
  Line line_;
  uint32_t context_ = 0;
  FlagStates flags_;
  size_t callsInRun_ = 0;
  After after_ = After::Other;
  std::optional<Address> lastCallee_;
  State scratch_;
};

}  // namespace stackcheck
