// What one interpretation of a function leaves behind: how each value was made, in the manner of
// SSA form, and what the function does with them.
#pragma once

#include <optional>
#include <vector>

#include "checker/frames/state.h"
#include "checker/model/cause.h"

namespace stackcheck {

struct Definition {
  enum Kind : uint8_t {
    Opaque,      // no address
    Operation,   // `op` on a and b
    Load,        // `size` bytes at a + offset, where the function last put b if `remembers`
    Merge,       // one of the inputs chained from `link`
    CallResult,  // register `reg` after the call in Trace::calls[link]; a is what it held before
  };
  Kind kind = Opaque;
  OpKind op = OpKind::Unknown;
  uint8_t size = 0;
  // For a load, the base register.
  Register reg = kNoRegister;
  bool remembers = false;
  bool threadLocal = false;
  // For a merge: how often its range has grown around a loop.
  uint8_t growths = 0;
  uint32_t link = 0;
  // The instruction, or for a merge its block.
  Address at = 0;
  int64_t offset = 0;
  Value a;
  Value b;

  bool operator==(const Definition&) const = default;
};

inline constexpr uint32_t kNoInput = UINT32_MAX;

struct MergeInput {
  Value value;
  uint32_t next = kNoInput;
};

// Where something happened. A block's later run supersedes the events of its earlier ones.
struct Site {
  Address at = 0;
  uint32_t run = 0;
};

struct CallEvent : Site {
  Bytes depth = 0;
  // With the Thumb bit.
  std::optional<Address> callee;
  // The target of an indirect call.
  Value pointer;
  // A call of address 0, which never runs.
  bool dead = false;
  bool tail = false;
  bool onNewStack = false;
};

struct CauseEvent : Site {
  CauseKind kind = CauseKind::Undecoded;
  const char* message = "";
  // It is a way out of the function that may make sense to a caller.
  bool leaves = false;
};

struct ReturnEvent : Site {
  Bytes stackChange = 0;
  // The registers that the caller expects back and doesn't get.
  uint32_t clobbered = 0;
};

// The state at a call or a return.
struct Snapshot : Site {
  // For a call, the callee's first stack pointer.
  int64_t stackOffset = 0;
  std::vector<Value> registers;
  std::vector<Slot> slots;
};

struct StoreEvent : Site {
  Value base;
  int64_t offset = 0;
  Value value;
  uint8_t size = 0;
  Register baseRegister = kNoRegister;
  uint8_t flags = 0;  // Op::Flag
};

struct CopyEvent : Site {
  Value to;
  Value from;
  Value length;
};

struct SystemWriteEvent : Site {
  std::optional<SystemRegister> target;
  Value value;
};

struct Trace {
  // Indexed by id. An entry is valid only for a value that isn't a known constant or slot address.
  std::vector<Definition> definitions;
  std::vector<MergeInput> mergeInputs;
  std::vector<bool> superseded;

  Bytes frame = 0;
  std::vector<CallEvent> calls;
  std::vector<CauseEvent> causes;
  std::vector<ReturnEvent> returns;
  // Code addresses that it puts in registers or memory.
  std::vector<Address> codeConstants;
  // Other functions whose instructions it runs as its own.
  std::vector<Address> absorbed;
  bool usesFloatingPoint = false;
  bool writesSystemState = false;
  bool makesSystemCall = false;
  bool returnsFromException = false;
  bool savesStackPointer = false;
  bool savesReturnAddress = false;
  bool callsReturningTwice = false;
  // It does something that only makes sense together with its caller.
  bool needsCaller = false;
  // Its result may depend on something that a sketch forgets.
  bool needsNumbers = false;

  // The rest is kept only on request. `callStates` runs parallel to `calls`.
  std::vector<Snapshot> callStates;
  std::vector<Snapshot> returnStates;
  std::vector<StoreEvent> stores;
  std::vector<CopyEvent> copies;
  std::vector<SystemWriteEvent> systemWrites;
  std::vector<int64_t> threadLocalReads;
  // Offsets at which slots of different sizes met, so that only memory has their contents.
  std::vector<int64_t> mixedSlots;

  bool live(const Site& site) const { return !superseded[site.run]; }
  const Definition* definitionOf(const Value& value) const {
    return value.id >= kFirstDefinedId ? &definitions[value.id] : nullptr;
  }
  template <typename Visit>
  void forEachInput(const Definition& merge, Visit visit) const {
    for (uint32_t input = merge.link; input != kNoInput; input = mergeInputs[input].next) {
      visit(mergeInputs[input].value);
    }
  }
  // Makes room for this many more definitions, and gives the first one's id.
  ValueId allocate(size_t count);
  // Without the spare memory, nor superseded stores and returns.
  Trace copyOfLive() const;
  // Starts again, keeping the memory.
  void clear();

 private:
  size_t idCount_ = kFirstDefinedId;
};

}  // namespace stackcheck
