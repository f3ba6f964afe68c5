// What a report is about, and the words and orders that all formats share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checker/model/program.h"
#include "checker/model/result.h"
#include "checker/model/source_map.h"

namespace stackcheck {

// "fits", "no-limit", "unproven" or "over".
std::string_view verdictName(Verdict verdict);

// "work.c:61", or nothing.
std::string place(const SourceLocation& location);

// `value`, if it is more than a lower bound.
inline std::optional<Bytes> ifKnown(bool known, Bytes value) {
  return known ? std::optional(value) : std::nullopt;
}

// Every string that these functions return is printable.
struct Subject {
  const Program& program;
  const Result& result;
  const SourceMap& sources;
  // The first call of each function that isn't in the input, found on first use.
  mutable std::map<FunctionId, Step> callsOutside;

  // Failures first, then by the least room left.
  std::vector<size_t> stacksWorstFirst() const;
  // The limit less the deepest known chain.
  std::optional<Bytes> room(size_t stack) const;

  // The call that a step makes, or null.
  const CallSite* callOf(const Step& step) const;
  // That call's address, or else the function's.
  Address addressOf(const Step& step) const;
  SourceLocation locate(const Step& step) const;
  SourceLocation locate(const Cause& cause) const;
  // "work.c:61", or "at 0x4f0", or for code that isn't in the input "called by f at work.c:61".
  std::string placeOf(const Cause& cause) const;

  std::string functionName(FunctionId function) const;
  std::string stackName(size_t stack) const;
  std::string stepName(const Step& step) const;

  // "Cortex-M3, newlib. 421 functions, 91 of 91 indirect calls resolved."
  std::string summary() const;
  // "fmt_task can use 2292 bytes, 244 over its limit (from xTaskCreate at main.c:88)"
  std::string stackSentence(size_t stack) const;
  // "print_value calls itself, 88 bytes a level"
  std::string causeSentence(const Cause& cause) const;
};

}  // namespace stackcheck
