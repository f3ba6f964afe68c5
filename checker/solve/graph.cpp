#include "checker/solve/graph.h"

#include "checker/solve/never.h"

namespace stackcheck {
namespace {

void addFunction(CallGraph& graph, const Program& program, FunctionId id) {
  const Function& function = program.functions[id];
  if (function.checkCost) {
    graph.nodes.push_back({.function = id, .frame = *function.checkCost});
    return;
  }
  CallGraph::Node node{id, !function.causes.empty(), function.recursionDepth > 0, function.frame};
  for (uint32_t index = 0; index < function.calls.size(); ++index) {
    const CallSite& call = function.calls[index];
    if (call.indirect() && call.targets == kNoTargetSet) {
      node.hasCause = true;
      continue;
    }
    const auto to = static_cast<NodeId>(call.indirect() ? program.functions.size() + call.targets
                                                        : call.target);
    graph.edges.push_back({to, index, !call.tail || call.depth > 0, call.depth});
  }
  graph.nodes.push_back(node);
}

}  // namespace

CallGraph buildCallGraph(const Program& program) {
  CallGraph graph;
  graph.nodes.reserve(program.functions.size() + program.targetSets.size());
  graph.firstEdge.reserve(graph.nodes.capacity() + 1);
  size_t edges = 0;
  for (const Function& function : program.functions) {
    edges += function.checkCost ? 0 : function.calls.size();
  }
  for (const TargetSet& set : program.targetSets) edges += set.functions.size();
  graph.edges.reserve(edges);

  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    addFunction(graph, program, id);
    graph.closeEdges();
  }
  for (const TargetSet& set : program.targetSets) {
    graph.nodes.emplace_back();
    for (const FunctionId target : set.functions) graph.edges.push_back({.to = target});
    graph.closeEdges();
  }
  if (program.neverChains.empty()) return graph;
  return withoutChains(graph, program.neverChains);
}

CallGraph withoutAborts(const CallGraph& graph, const Program& program) {
  const auto returns = [&](NodeId node) {
    const FunctionId function = graph.nodes[node].function;
    return function == kNoFunction || program.functions[function].returns;
  };
  CallGraph result{.nodes = graph.nodes};
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    // Start-up code calls an endless main, and that is no abort.
    const bool endless = !returns(node);
    for (const EdgeId edge : graph.edgesOf(node)) {
      if (endless || returns(graph.edges[edge].to)) result.edges.push_back(graph.edges[edge]);
    }
    result.closeEdges();
  }
  return result;
}

}  // namespace stackcheck
