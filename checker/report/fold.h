#pragma once

#include <span>
#include <vector>

#include "checker/model/result.h"

namespace stackcheck {

// The chain in at most `most` steps, which must be 3 or more. Its ends and largest frames stay, and
// each run of other steps becomes one step, labelled "... 12 more calls", with their total.
Chain foldChain(std::span<const Step> chain, size_t most);

// The positions of up to `count` steps that are functions and take any stack, largest first.
std::vector<size_t> largestSteps(std::span<const Step> chain, size_t count);

// A handler that serves several vectors has one share for each. Here they are one, with their
// total.
struct HandlerShare : Share {
  int64_t vectors = 1;
};
// Those in the bound come first, each kind by falling size.
std::vector<HandlerShare> foldShares(std::span<const Share> shares);

// A stack's chain cut in pieces: the thread's, then one for each handler on top of it.
std::vector<std::span<const Step>> piecesOf(std::span<const Step> chain);

Bytes totalBytes(std::span<const Step> chain);

}  // namespace stackcheck
