#pragma once

#include "checker/solve/graph.h"

namespace stackcheck {

// A graph with just the paths that hold none of these chains. Nodes keep their numbers, and stand
// for a call that continues no chain; copies of them stand for calls that do.
CallGraph withoutChains(const CallGraph& graph, const std::vector<NeverChain>& chains);

}  // namespace stackcheck
