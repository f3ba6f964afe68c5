#pragma once

#include "checker/model/program.h"
#include "checker/model/source_map.h"
#include "checker/policy/function_names.h"

namespace stackcheck {

// Gives each cause that has none the rule that would settle it, with its answer left open.
void suggestRules(const Program& program, const SourceMap& sources, const FunctionNames& names,
                  std::vector<Cause>& causes);

}  // namespace stackcheck
