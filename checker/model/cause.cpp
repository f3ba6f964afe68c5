#include "checker/model/cause.h"

#include <array>

namespace stackcheck {

std::string_view causeKindName(CauseKind kind) {
  constexpr std::array kNames = {"recursion", "indirect",      "dynamic",      "external",
                                 "undecoded", "stack-pointer", "stack-switch", "jump",
                                 "budget",    "task"};
  static_assert(kNames.size() == static_cast<size_t>(CauseKind::Task) + 1);
  return kNames[static_cast<size_t>(kind)];
}

bool hidesFrame(CauseKind kind) {
  return kind != CauseKind::Recursion && kind != CauseKind::Indirect && kind != CauseKind::Task;
}

}  // namespace stackcheck
