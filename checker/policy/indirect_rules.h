#pragma once

#include "checker/image/debug_info.h"
#include "checker/policy/rule_reader.h"

namespace stackcheck {

// Gives each call that the rules select the targets of all that select it. Throws InputError.
void applyIndirectRules(const std::vector<IndirectRule>& rules, const RuleReader& reader,
                        const LineMap& lines);

}  // namespace stackcheck
