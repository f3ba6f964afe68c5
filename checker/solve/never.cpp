// The product of the call graph and an automaton that matches the chains. A state is the set of
// chains that the calls so far have begun, and the edge that would complete one is left out.
#include "checker/solve/never.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

namespace stackcheck {
namespace {

// Overlapping patterns can make exponentially many states. Past this many copied edges, a path
// forgets what it has begun, which only lets more paths through.
constexpr size_t kMostCopiedEdges = 4'000'000;

// The steps of all chains are numbered in one series. A state lists the steps just matched, sorted.
using State = std::vector<uint32_t>;

class Splitter {
 public:
  Splitter(const CallGraph& graph, const std::vector<NeverChain>& chains) : graph_(graph) {
    for (const NeverChain& chain : chains) {
      for (size_t index = 0; index < chain.size(); ++index) {
        for (const FunctionId function : chain[index]) {
          stepsOf_[function].push_back(static_cast<uint32_t>(steps_.size()));
        }
        steps_.push_back({index == 0, index + 1 == chain.size()});
      }
    }
  }

  CallGraph run() {
    result_.nodes = graph_.nodes;
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) addEdges(node, begunBy(node));
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows on the way
    for (size_t next = 0; next < pending_.size(); ++next) {
      addEdges(pending_[next]->first, pending_[next]->second);
    }
    return std::move(result_);
  }

 private:
  struct ChainStep {
    bool first = false;
    bool last = false;
  };

  const State& stepsOf(NodeId node) const {
    const auto found = stepsOf_.find(graph_.nodes[node].function);
    return found == stepsOf_.end() ? noSteps_ : found->second;
  }

  State begunBy(NodeId node) const {
    State state;
    for (const uint32_t step : stepsOf(node)) {
      if (steps_[step].first && !steps_[step].last) state.push_back(step);
    }
    return state;
  }

  // The node that a call in this state reaches, if the call can happen.
  std::optional<NodeId> enter(NodeId node, const State& state) {
    if (graph_.nodes[node].function == kNoFunction) return state.empty() ? node : copy(node, state);
    State next;
    bool continues = false;
    for (const uint32_t step : stepsOf(node)) {
      if (!steps_[step].first && !std::ranges::binary_search(state, step - 1)) continue;
      if (steps_[step].last) return std::nullopt;
      continues |= !steps_[step].first;
      next.push_back(step);
    }
    return continues ? copy(node, next) : node;
  }

  NodeId copy(NodeId node, const State& state) {
    std::pair key{node, state};
    if (const auto found = copies_.find(key); found != copies_.end()) return found->second;
    if (copiedEdges_ > kMostCopiedEdges) return node;
    copiedEdges_ += graph_.edgesOf(node).size() + state.size();
    const auto id = static_cast<NodeId>(result_.nodes.size());
    pending_.push_back(&copies_.emplace(std::move(key), id).first->first);
    result_.nodes.push_back(graph_.nodes[node]);
    return id;
  }

  void addEdges(NodeId original, const State& state) {
    for (const EdgeId id : graph_.edgesOf(original)) {
      CallGraph::Edge edge = graph_.edges[id];
      if (const auto to = enter(edge.to, state)) {
        edge.to = *to;
        result_.edges.push_back(edge);
      }
    }
    result_.closeEdges();
  }

  const CallGraph& graph_;
  std::vector<ChainStep> steps_;
  std::unordered_map<FunctionId, State> stepsOf_;
  const State noSteps_;
  std::map<std::pair<NodeId, State>, NodeId> copies_;
  std::vector<const std::pair<NodeId, State>*> pending_;
  size_t copiedEdges_ = 0;
  CallGraph result_;
};

}  // namespace

CallGraph withoutChains(const CallGraph& graph, const std::vector<NeverChain>& chains) {
  return Splitter(graph, chains).run();
}

}  // namespace stackcheck
