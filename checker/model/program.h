// The one model in which scripts, objects, linked images and Go programs all end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/model/cause.h"
#include "checker/model/units.h"

namespace stackcheck {

// How the targets of an indirect call were found.
enum class Method : uint8_t {
  Table,         // read from a constant table
  Flow,          // the function addresses that can flow to the call
  Type,          // those, less the ones stored under another function type
  AddressTaken,  // every function whose address is taken
  Resolver,      // what an IFUNC resolver can return
  Policy,        // stated by a rule
  Assumed,       // taken to check the stack, as Go's linker does
};

// Shared by any number of call sites, so that edges never number sites times targets.
struct TargetSet {
  std::vector<FunctionId> functions;  // sorted
  Method method = Method::AddressTaken;
};

struct CallSite {
  Address address = 0;
  // How far below the caller's first stack pointer the callee's first one lies.
  Bytes depth = 0;
  // A direct call has a target. An indirect one has a set, or else a cause at this address.
  FunctionId target = kNoFunction;
  TargetSetId targets = kNoTargetSet;
  bool tail = false;
  // The caller has set the stack pointer afresh, and `depth` counts from there.
  bool onNewStack = false;

  bool indirect() const { return target == kNoFunction; }
};

struct Function {
  std::string name;
  std::vector<std::string> aliases;
  // The source file that the symbol table gives a local symbol.
  std::string file;
  Address address = 0;
  uint64_t size = 0;
  // The known part of the frame. It is the whole frame if frameKnown().
  Bytes frame = 0;
  std::vector<CallSite> calls;
  std::vector<Cause> causes;
  // Set if it checks the stack: its bound is then this cost, whatever its frame and calls.
  std::optional<Bytes> checkCost;
  // The most calls of it that are active at once, or 0 if that isn't stated.
  int64_t recursionDepth = 0;
  bool returns = true;
  bool usesFloatingPoint = false;
  bool addressTaken = false;
  bool exported = false;
  // Stands for code that isn't in the input. It has an External cause until a rule bounds it.
  bool external = false;
  // Runs only as part of other functions, whose frames count it: a cold part, an outlined prologue.
  bool fragment = false;

  bool frameKnown() const;
};

// One thing that can land on a stack on top of its thread: a handler, or a saved context.
struct Addition {
  FunctionId handler = kNoFunction;
  Bytes overhead = 0;
  std::string overheadName;  // "exception frame", "saved context"
};

// Of these additions, the `most` deepest can be on the stack at once.
struct Layer {
  std::vector<Addition> additions;
  size_t most = 1;
};

struct Stack {
  std::string name;
  // kNoFunction for a stack that holds only its layers, such as an interrupt stack.
  FunctionId entry = kNoFunction;
  std::optional<Bytes> limit;
  // Reads on from "from": "xTaskCreate at main.c:88".
  std::string limitSource;
  std::vector<Layer> layers;
  // What can't be known about the stack itself, such as an unresolved task creation.
  std::vector<Cause> causes;
};

// Consecutive calls that can't happen. Each step lists the functions that match it.
using NeverChain = std::vector<std::vector<FunctionId>>;

struct Program {
  std::string name;
  // What was recognised, for a report's first line: "Cortex-M3", "FreeRTOS", "newlib".
  std::vector<std::string> traits;
  // Sorted by address, if it came from machine code.
  std::vector<Function> functions;
  std::vector<TargetSet> targetSets;
  std::vector<Stack> stacks;
  std::vector<NeverChain> neverChains;
  // What the bounds rest on beyond the input.
  std::vector<std::string> assumptions;
  // Other things that the reader should know, such as which policy file was read.
  std::vector<std::string> notes;

  // The function that starts there, or kNoFunction.
  FunctionId functionAt(Address address) const;
  // Lists an assumption once.
  void assume(std::string assumption);
};

std::string_view methodName(Method method);

}  // namespace stackcheck
