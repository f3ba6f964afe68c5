#include "checker/report/fold.h"

#include <algorithm>
#include <map>
#include <set>

#include "checker/support/text.h"

namespace stackcheck {

Bytes totalBytes(std::span<const Step> chain) {
  Bytes total = 0;
  for (const Step& step : chain) total = addBytes(total, step.bytes);
  return total;
}

std::vector<std::span<const Step>> piecesOf(std::span<const Step> chain) {
  std::vector<std::span<const Step>> pieces;
  while (!chain.empty()) {
    const auto last = std::ranges::find_if(
        chain, [](const Step& step) { return step.function != kNoFunction && !step.call; });
    const size_t size = std::min<size_t>(last - chain.begin() + 1, chain.size());
    pieces.push_back(chain.first(size));
    chain = chain.subspan(size);
  }
  return pieces;
}

std::vector<size_t> largestSteps(std::span<const Step> chain, size_t count) {
  std::vector<size_t> order;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (chain[i].function != kNoFunction && chain[i].bytes > 0) order.push_back(i);
  }
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {},
                            [&](size_t i) { return std::pair(-chain[i].bytes, i); });
  order.resize(count);
  return order;
}

std::vector<HandlerShare> foldShares(std::span<const Share> shares) {
  std::vector<HandlerShare> folded;
  std::map<std::pair<FunctionId, bool>, size_t> positions;
  for (const Share& share : shares) {
    const auto [found, added] =
        positions.try_emplace({share.handler, share.counted}, folded.size());
    if (added) {
      folded.push_back({share});
      continue;
    }
    HandlerShare& same = folded[found->second];
    same.known =
        share.counted ? addBytes(same.known, share.known) : std::max(same.known, share.known);
    same.vectors += share.handler != kNoFunction;
  }
  std::ranges::stable_sort(folded, std::greater(), [](const Share& share) {
    return std::pair(share.counted, share.known);
  });
  return folded;
}

Chain foldChain(std::span<const Step> chain, size_t most) {
  if (chain.size() <= most) return {chain.begin(), chain.end()};
  std::set<size_t> kept = {0, chain.size() - 1};
  size_t lines = 3;
  const auto keep = [&](size_t at) {
    if (kept.contains(at)) return;
    // It replaces the line of its run with its own, and one for what is left on each side.
    const size_t added = !kept.contains(at - 1) + !kept.contains(at + 1);
    if (lines + added > most) return;
    lines += added;
    kept.insert(at);
  };
  for (const size_t at : largestSteps(chain, most / 3)) keep(at);
  for (size_t i = 1; i < most; ++i) {
    keep(i);
    keep(chain.size() - 1 - i);
  }

  Chain folded;
  size_t next = 0;
  for (const size_t at : kept) {
    const auto run = chain.subspan(next, at - next);
    if (run.size() == 1) folded.push_back(run.front());
    if (run.size() > 1) {
      folded.push_back(
          {.bytes = totalBytes(run), .label = "... " + counted(std::ssize(run), "more call")});
    }
    folded.push_back(chain[at]);
    next = at + 1;
  }
  return folded;
}

}  // namespace stackcheck
