// The language of Go's test/nosplit.go, and a few additions. docs/scripts.md describes it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "checker/script/architecture.h"

namespace re2 {
class RE2;
}

namespace stackcheck {

// The architectures that a statement names. With none, it holds on all.
struct ArchitectureList {
  std::vector<const GoArchitecture*> named;

  bool holdsOn(const GoArchitecture& architecture) const;
};

struct ScriptCall {
  // kNoFunction for `callind`.
  FunctionId target = kNoFunction;
  bool tail = false;
};

struct ScriptFunction {
  std::string_view name;
  Bytes size = 0;
  uint32_t line = 0;
  uint32_t firstCall = 0;
  uint32_t callCount = 0;
  bool nosplit = false;
};

struct ExpectedBound {
  FunctionId function = kNoFunction;
  // Absent where the function must have no bound.
  std::optional<Bytes> bound;
  ArchitectureList architectures;
};

struct ScriptCase {
  // The first one is `start`.
  std::vector<ScriptFunction> functions;
  std::vector<ScriptCall> calls;
  std::optional<ArchitectureList> reject;
  std::optional<Bytes> limit;
  std::vector<ExpectedBound> bounds;
  std::vector<std::shared_ptr<const re2::RE2>> messages;

  uint32_t line() const { return functions.front().line; }
  bool rejectedOn(const GoArchitecture& architecture) const {
    return reject && reject->holdsOn(architecture);
  }
  std::span<const ScriptCall> callsOf(const ScriptFunction& function) const {
    return std::span(calls).subspan(function.firstCall, function.callCount);
  }
};

struct Script {
  std::string file;
  // Names point into this.
  std::shared_ptr<const std::string> text;
  std::vector<ScriptCase> cases;
};

// Of a Go source file, it reads the string `tests`. Throws InputError with the file and line.
Script parseScript(const std::string& file, std::string text);

}  // namespace stackcheck
