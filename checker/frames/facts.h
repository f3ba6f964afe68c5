// What the interpreter knows of the values inside one function, for platforms to read.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "checker/isa/op.h"
#include "checker/model/units.h"

namespace stackcheck {

struct KnownValue {
  enum Kind : uint8_t {
    Unknown,
    Constant,      // `number`
    StackAddress,  // the function's first stack pointer + `number`
    Argument,      // the function's own argument word `number`, unchanged
    Loaded,        // the word read from the writable or unmapped address `number`
  };
  Kind kind = Unknown;
  uint64_t number = 0;
};

struct CallFacts {
  Address address = 0;
  // The argument registers in order, then the first words passed on the stack.
  std::vector<KnownValue> arguments;
  // The last value that the function itself stored at each offset from its first stack pointer.
  std::map<int64_t, KnownValue> frame;
};

struct StoreFacts {
  Address address = 0;
  KnownValue target;
  KnownValue value;
};

struct SystemWriteFacts {
  Address address = 0;
  // Absent where the stack pointer itself is set afresh.
  std::optional<SystemRegister> target;
  KnownValue value;
};

// An instruction that is reached in several states has an entry for each.
struct FunctionFacts {
  std::vector<CallFacts> calls;
  // Stores outside the function's own frame.
  std::vector<StoreFacts> stores;
  std::vector<SystemWriteFacts> systemWrites;
  // Offsets from the thread pointer that it reads.
  std::vector<int64_t> threadLocalReads;
  bool makesSystemCall = false;
  bool returnsFromException = false;
};

}  // namespace stackcheck
