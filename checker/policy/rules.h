// What users state, in one model for the policy file, source markers and the C libraries' rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stackcheck {

// The value that leaves a question open. A key that has it is as good as absent.
inline constexpr std::string_view kUnanswered = "?";

// A function's name, or an expression for a number, as it was written.
struct Term {
  std::string text;
  uint32_t line = 0;
};

struct Rule {
  enum Origin : uint8_t { File, Marker, Library };
  Origin origin = File;
  // For a library's rule, the library's name.
  std::string file;
  uint32_t line = 0;
  // For a marker, the source file that was compiled, whose static functions it may name.
  std::string unit;
  bool optional = false;
  std::string reason;
};

struct StackRule : Rule {
  Term entry;
  std::string name;
  std::optional<Term> limit;
  std::optional<Term> context;
  std::optional<Term> createdIn;
  bool interrupts = false;
};

struct RecursionRule : Rule {
  Term function;
  std::optional<Term> depth;
};

struct IndirectRule : Rule {
  std::optional<Term> in;
  std::optional<Term> at;
  std::optional<std::vector<Term>> targets;
};

struct FunctionRule : Rule {
  Term name;
  std::optional<Term> dynamic;
  std::optional<Term> bound;
  bool checksStack = false;
  bool switchesStack = false;
};

struct NeverRule : Rule {
  std::vector<Term> chain;
};

struct InterruptRule : Rule {
  std::vector<std::vector<Term>> levels;
  std::optional<std::vector<Term>> handlers;
  std::optional<Term> nesting;
};

struct Policy {
  std::vector<StackRule> stacks;
  std::vector<RecursionRule> recursions;
  std::vector<IndirectRule> indirects;
  std::vector<FunctionRule> functions;
  std::vector<NeverRule> nevers;
  std::optional<InterruptRule> interrupts;
};

// Reads the text of a policy file. Every rule starts as a copy of `common`, whose `file` names the
// text in errors. Throws InputError.
Policy parsePolicy(std::string_view text, const Rule& common);

}  // namespace stackcheck
