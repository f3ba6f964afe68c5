#include "checker/solve/solve.h"

#include <algorithm>
#include <numeric>

#include "checker/solve/bounds.h"
#include "checker/solve/causes.h"

namespace stackcheck {
namespace {

// Whole chains for every stack would be quadratic. Past this many steps, chains are cut short.
constexpr size_t kMostSteps = 200'000;
constexpr size_t kFewSteps = 4;
constexpr size_t kWholeChain = std::numeric_limits<uint32_t>::max();

void addLayer(const Layer& layer, const Bounds& bounds, StackResult& result) {
  std::vector<size_t> deepestFirst;
  for (const Addition& addition : layer.additions) {
    Share share{addition.handler, addition.overhead, true};
    if (addition.handler != kNoFunction) {
      share.known = addBytes(share.known, bounds.known(addition.handler));
      share.bounded = bounds.bounded(addition.handler);
    }
    result.bounded &= share.bounded || layer.most == 0;
    deepestFirst.push_back(result.shares.size());
    result.shares.push_back(share);
  }
  std::ranges::stable_sort(deepestFirst, std::greater(),
                           [&](size_t index) { return result.shares[index].known; });
  deepestFirst.resize(std::min(deepestFirst.size(), layer.most));
  for (const size_t index : deepestFirst) {
    result.shares[index].counted = true;
    result.known = addBytes(result.known, result.shares[index].known);
  }
}

StackResult judge(const Stack& stack, const Bounds& bounds) {
  StackResult result{.bounded = stack.causes.empty()};
  if (stack.entry != kNoFunction) {
    result.known = bounds.known(stack.entry);
    result.bounded &= bounds.bounded(stack.entry);
  }
  for (const Layer& layer : stack.layers) addLayer(layer, bounds, result);
  if (stack.limit && result.known > *stack.limit) {
    result.verdict = Verdict::Over;
  } else if (result.bounded) {
    result.verdict = stack.limit ? Verdict::Fits : Verdict::NoLimit;
  }
  return result;
}

Chain chainOf(const Stack& stack, const StackResult& result, const Bounds& bounds,
              size_t mostSteps) {
  Chain chain;
  if (stack.entry != kNoFunction) bounds.appendChain(stack.entry, mostSteps, chain);
  auto share = result.shares.begin();
  for (const Layer& layer : stack.layers) {
    for (const Addition& addition : layer.additions) {
      if (!share++->counted) continue;
      if (addition.overhead != 0) {
        chain.push_back({.bytes = addition.overhead, .label = addition.overheadName});
      }
      if (addition.handler != kNoFunction) bounds.appendChain(addition.handler, mostSteps, chain);
    }
  }
  return chain;
}

bool aborts(const Chain& chain, const Program& program) {
  return std::ranges::adjacent_find(chain, [&](const Step& caller, const Step& callee) {
           return caller.call && callee.function != kNoFunction &&
                  program.functions[caller.function].returns &&
                  !program.functions[callee.function].returns;
         }) != chain.end();
}

// The order in which stacks draw on the budgets for chains and causes.
std::vector<size_t> worstFirst(const Program& program, const Result& result) {
  std::vector<size_t> order(result.stacks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
    const StackResult& stack = result.stacks[index];
    return std::pair(stack.verdict, stack.known - program.stacks[index].limit.value_or(0));
  });
  return order;
}

void addChains(const Program& program, const CallGraph& graph, const Bounds& bounds,
               const std::vector<size_t>& order, Result& result) {
  std::optional<CallGraph> returningGraph;
  std::optional<Bounds> returning;
  size_t steps = 0;
  for (const size_t index : order) {
    const Stack& stack = program.stacks[index];
    StackResult& judged = result.stacks[index];
    const bool whole = steps < kMostSteps;
    judged.chain = chainOf(stack, judged, bounds, whole ? kWholeChain : kFewSteps);
    if (whole && aborts(judged.chain, program)) {
      if (!returning)
        returning.emplace(program, returningGraph.emplace(withoutAborts(graph, program)));
      judged.returningChain = chainOf(stack, judge(stack, *returning), *returning, kWholeChain);
    }
    steps += judged.chain.size() + judged.returningChain.size();
  }
}

void addRoots(const Stack& stack, std::vector<NodeId>& roots) {
  if (stack.entry != kNoFunction) roots.push_back(stack.entry);
  for (const Layer& layer : stack.layers) {
    for (const Addition& addition : layer.additions) {
      if (addition.handler != kNoFunction && layer.most > 0) roots.push_back(addition.handler);
    }
  }
}

void addCauses(const Program& program, const CallGraph& graph, const Bounds& bounds,
               const std::vector<size_t>& order, Result& result) {
  if (std::ranges::all_of(result.stacks, &StackResult::bounded)) return;
  std::vector<NodeId> roots;
  for (const Stack& stack : program.stacks) addRoots(stack, roots);
  CauseCollector collector(program, graph, bounds, roots, result.causes);
  for (const size_t index : order) {
    StackResult& judged = result.stacks[index];
    if (judged.bounded) continue;
    roots.clear();
    addRoots(program.stacks[index], roots);
    judged.causes = collector.below(roots);
    for (const Cause& cause : program.stacks[index].causes) {
      judged.causes.push_back(static_cast<uint32_t>(result.causes.size()));
      result.causes.push_back(cause);
    }
  }
}

}  // namespace

Result solve(const Program& program) {
  const CallGraph graph = buildCallGraph(program);
  const Bounds bounds(program, graph);
  Result result;
  result.functions.reserve(program.functions.size());
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    result.functions.push_back({bounds.known(id), bounds.bounded(id)});
  }
  result.stacks.reserve(program.stacks.size());
  for (const Stack& stack : program.stacks) {
    result.stacks.push_back(judge(stack, bounds));
    result.verdict = std::max(result.verdict, result.stacks.back().verdict);
  }
  const std::vector<size_t> order = worstFirst(program, result);
  addChains(program, graph, bounds, order, result);
  addCauses(program, graph, bounds, order, result);
  return result;
}

}  // namespace stackcheck
