#include "checker/frames/trace.h"

#include <algorithm>

namespace stackcheck {

ValueId Trace::allocate(size_t count) {
  const auto first = static_cast<ValueId>(idCount_);
  idCount_ += count;
  if (definitions.size() < idCount_) definitions.resize(idCount_ + idCount_ / 2);
  return first;
}

Trace Trace::copyOfLive() const {
  Trace copy;
  copy.definitions.assign(definitions.begin(),
                          definitions.begin() + static_cast<ptrdiff_t>(idCount_));
  copy.mergeInputs = mergeInputs;
  copy.superseded = superseded;
  copy.frame = frame;
  copy.callsReturningTwice = callsReturningTwice;
  copy.calls = calls;
  copy.mixedSlots = mixedSlots;
  for (const Snapshot& state : callStates)
    copy.callStates.push_back(live(state) ? state : Snapshot{{state.at, state.run}});
  const auto keepLive = [&](const auto& from, auto& to) {
    std::ranges::copy_if(from, std::back_inserter(to),
                         [&](const Site& site) { return live(site); });
  };
  keepLive(returnStates, copy.returnStates);
  keepLive(stores, copy.stores);
  keepLive(copies, copy.copies);
  return copy;
}

void Trace::clear() {
  const auto empty = [](auto&... lists) { (lists.clear(), ...); };
  empty(mergeInputs, superseded, calls, causes, returns, codeConstants, absorbed, callStates,
        returnStates, stores, copies, systemWrites, threadLocalReads, mixedSlots);
  frame = 0;
  idCount_ = kFirstDefinedId;
  usesFloatingPoint = writesSystemState = makesSystemCall = returnsFromException = false;
  savesStackPointer = savesReturnAddress = callsReturningTwice = needsCaller = needsNumbers = false;
}

}  // namespace stackcheck
