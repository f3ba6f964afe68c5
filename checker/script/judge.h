#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/script/script.h"

namespace stackcheck {

enum class CaseResult : uint8_t { Accept, Reject, Skip };

// How one case went on one architecture.
struct Judgement {
  CaseResult result = CaseResult::Skip;
  // Parallel to the case's functions, unless it was skipped.
  std::vector<std::optional<Bytes>> bounds;
  // Each way in which it didn't go as written.
  std::vector<std::string> faults;
  // Its worst chain or cycle as lines of text, if it has a fault, a MESSAGE, or `explain` is set.
  std::string report;
};

Judgement judgeCase(const Script& script, const ScriptCase& scriptCase,
                    const GoArchitecture& architecture, std::optional<Bytes> limit, bool explain);

}  // namespace stackcheck
