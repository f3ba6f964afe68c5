// The effect of each op that doesn't transfer control.
#pragma once

#include <optional>

#include "checker/frames/code_map.h"
#include "checker/frames/trace.h"

namespace stackcheck {

// Where a callee finds an argument word that no register holds.
inline int64_t stackArgumentOffset(const Abi& abi, size_t index) {
  return abi.callPush() + static_cast<int64_t>((index - abi.arguments.size()) * abi.wordSize);
}

class Executor {
 public:
  struct Comparison {
    Value a;
    Value b;
    unsigned size;
  };
  // x86 compares memory in place and then loads it again.
  struct ComparedLoad {
    Value base;
    int64_t offset;
    unsigned size;
    Value value;
  };

  // What is known only within one run of a block.
  struct Path {
    std::optional<Comparison> comparison;
    std::optional<ComparedLoad> comparedLoad;
    // The constant just put in SP, which the next instruction may complete.
    std::optional<std::pair<Address, Value>> freshTop;
    // Registers with an address below SP that no instruction has used yet.
    RegisterSet unusedBelow = 0;
    bool mayBeUnwinding = false;
    bool readsTable = false;

    void clear() {
      comparison.reset();
      comparedLoad.reset();
      freshTop.reset();
      unusedBelow = 0;
      mayBeUnwinding = readsTable = false;
    }
  };

  Executor(const CodeMap& code, Trace& trace);

  // With `detailed`, the trace gets all that the pointer analysis and the platforms need.
  void startFunction(Address entry, Extent extent, bool detailed);
  // Fixes an argument word. Branches on constants are then decided, to see what this one call does.
  void setArgument(size_t index, uint64_t number);
  void startRun(const State& state, uint32_t run);
  void moveTo(Address at) { site_.at = at; }

  // `id` names the op's result.
  void execute(const Op& op, ValueId id);
  // Narrows `state` to where the condition holds. False means that it can't: that is trusted only
  // of stack addresses, so that a fault in ranges never hides a call.
  bool assume(Condition condition, State& state);
  // Whether the comparison may end a loop that probes the stack down to a known limit.
  bool testsProbe() const;

  // Makes the next test one of a register against zero. The caller puts the flags' path back.
  void compareWithZero(Register name, unsigned size) {
    path_.comparison = {read(name), constant(0), size};
  }

  bool canNarrow() const { return path_.comparison.has_value(); }
  // Whether all that assume() would do is to narrow the range of a number.
  bool comparesNumbers() const {
    const auto& [a, b, size] = *path_.comparison;
    return !(a.isStack() && b.isStack()) && !(a.isConstant() && b.isConstant());
  }

  const Path& path() const { return path_; }
  void resume(const Path& path) { path_ = path; }
  State& state() { return state_; }
  const Site& site() const { return site_; }
  bool detailed() const { return detailed_; }
  Value& stackPointer() { return state_.registers[abi_.stackPointer]; }
  Value operandB(const Op& op) const;
  ValueId returnId() const { return returnId_; }
  // Where a function that is entered now would return to.
  Value returnAddress() const;
  void setReturnAddress(Register link, Address pointer);
  void moveStackPointer(Bytes change);
  // Takes back the Dynamic cause of the last change of SP: it unwound, and allocated nothing.
  bool retractUnwinding();
  // What a call does to the caller's state. Its results are named from `firstId`.
  void finishCall(const Summary& callee, ValueId firstId, uint32_t callIndex);
  // The unwinder restores only the registers that a callee preserves.
  void catchException();
  void enterKernel();
  size_t idsPerCall() const { return detailed_ ? abi_.registerCount : abi_.results.size(); }

  void addCause(CauseKind kind, const char* message) {
    trace_.causes.push_back({site_, kind, message});
  }
  Snapshot snapshot(int64_t stackOffset) const;
  // Memory that the program can't change, which includes the literals of code that runs from RAM.
  std::optional<uint64_t> readConstant(Address address, unsigned size) const;

 private:
  Value read(Register name) const;
  void write(Register name, const Value& value);
  Value constant(int64_t number) const;
  Value define(ValueId id, const Op& op, const Value& a, const Value& b, Range range,
               uint8_t flags = 0);
  Range fitted(Range range, unsigned size) const;
  Value doubted(const Value& value, ValueId id) const;
  bool isSurelyNumber(const Value& value) const;
  void noteConstant(const Value& value);
  bool isImport(const Value& value) const {
    return value.isConstant() && code_.isImport(code_.addressOf(value.low));
  }

  Value calculate(const Op& op, ValueId id);
  Value resize(const Op& op, ValueId id);
  Value select(const Op& op, ValueId id);
  void narrowHolders(State& state, const Value& value, Condition condition, const Value& other);

  // In stack_pointer.cpp.
  std::optional<Value> calculateOnStack(const Op& op, const Value& a, const Value& b, ValueId id);
  Range alignDown(Range range, int64_t alignment) const;
  void setStackPointer(Value value);
  void switchStack(const Value& value);
  std::optional<Value> takeUnfinishedTop();
  void reach(int64_t offset);
  void touch(const Value& address, int64_t offset);
  void touchArguments();
  void escape(const Value& value);

  // In probes.cpp.
  struct Probe {
    Value moving;
    Value limit;
    bool limitFirst;
  };
  std::optional<Probe> comparedProbe() const;
  bool assumeOfStack(Condition condition, State& state);
  bool assumeOfStackPointer(Condition condition, const Value& limit, State& state);

  // In memory.cpp.
  Value load(const Op& op, ValueId id);
  Value loadSlot(const Op& op, const Value& base, ValueId id);
  Value defineLoad(const Op& op, const Value& base, ValueId id, const Value* remembered = nullptr);
  void store(const Op& op);
  void copyMemory(const Op& op);
  void storeAnywhere(const Value& base, int64_t offset, int64_t size);
  void writeSlot(int64_t offset, unsigned size, const Value& value);

  const CodeMap& code_;
  const Abi& abi_;
  Trace& trace_;
  const ValueId returnId_;
  Extent extent_;
  bool detailed_ = false;
  // The one that execute() is at.
  const Op* op_ = nullptr;
  bool decidesBranches_ = false;
  Value probeLimit_;

  State state_;
  Site site_;
  Path path_;
};

}  // namespace stackcheck
