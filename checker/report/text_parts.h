// Chains and causes as text, for every command that prints them.
#pragma once

#include <functional>
#include <span>

#include "checker/report/page.h"
#include "checker/report/subject.h"

namespace stackcheck {

inline constexpr size_t kNoMost = SIZE_MAX;

struct ChainStyle {
  size_t mostSteps = kNoMost;
  // If above 0, the largest frames are marked with their part of this many bytes.
  Bytes markOutOf = 0;
  // Lines to print under a step.
  std::function<std::vector<std::string>(const Step&)> details;
};

void addChain(Page& page, const Subject& subject, std::span<const Step> chain,
              const ChainStyle& style);

// If the stack's worst chain ends in an abort, adds the worst one that doesn't, and the rule that
// would leave only that.
void addReturningChain(Page& page, const Subject& subject, const StackResult& stack,
                       size_t mostSteps);

struct CauseStyle {
  size_t mostCauses = kNoMost;
  size_t mostRules = kNoMost;
  size_t mostRuleLines = kNoMost;
};

// Says after `heading` why there is no bound. `causes` are indexes into the result's.
void addCauses(Page& page, const Subject& subject, const std::string& heading,
               std::span<const uint32_t> causes, const CauseStyle& style);

// A rule's lines, each made printable.
std::vector<std::string> ruleLines(const Cause& cause);

Cell verdictCell(Verdict verdict);
// "616" for a bound, "616+" for what is only known to be reached.
std::string atLeast(Bytes known, bool bounded);

// "a, b and 3 more"
std::string listed(const std::vector<std::string>& shown, size_t total);

}  // namespace stackcheck
