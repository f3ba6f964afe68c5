#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/model/cause.h"
#include "checker/model/units.h"

namespace stackcheck {

// From best to worst.
enum class Verdict : uint8_t { Fits, NoLimit, Unproven, Over };

// One link of a chain. The bytes of a chain's steps add up to its depth.
struct Step {
  // kNoFunction for what a platform adds, which `label` then names.
  FunctionId function = kNoFunction;
  Bytes bytes = 0;
  // The index in Function::calls of the call to the next step, if there is one.
  std::optional<uint32_t> call;
  // Above 1, the step stands for this many levels of a recursion, and `bytes` is their total.
  int64_t levels = 1;
  std::string label;
};

using Chain = std::vector<Step>;

struct FunctionResult {
  // The deepest chain that is known. It is the bound if `bounded`.
  Bytes known = 0;
  bool bounded = false;
};

// What one addition of a stack's layers costs, overhead included.
struct Share {
  FunctionId handler = kNoFunction;
  Bytes known = 0;
  bool bounded = false;
  // Whether it is among the deepest of its layer, and so in the stack's bound.
  bool counted = false;
};

struct StackResult {
  Verdict verdict = Verdict::Unproven;
  Bytes known = 0;
  bool bounded = false;
  // The thread's worst chain, then each counted addition's overhead and chain.
  Chain chain;
  // Where the worst chain enters a function that never returns: the worst one that doesn't.
  Chain returningChain;
  std::vector<Share> shares;
  // Indexes into Result::causes.
  std::vector<uint32_t> causes;
};

// `functions` and `stacks` run parallel to the Program's.
struct Result {
  Verdict verdict = Verdict::Fits;
  std::vector<FunctionResult> functions;
  std::vector<StackResult> stacks;
  // Every cause that some stack reaches, once.
  std::vector<Cause> causes;
};

}  // namespace stackcheck
