#include "checker/frames/trace.h"

namespace stackcheck {

ValueId Trace::allocate(size_t count) {
  const auto first = static_cast<ValueId>(idCount_);
  idCount_ += count;
  if (definitions.size() < idCount_) definitions.resize(idCount_ + idCount_ / 2);
  return first;
}

void Trace::clear() {
  const auto empty = [](auto&... lists) { (lists.clear(), ...); };
  empty(mergeInputs, superseded, calls, causes, returns, codeConstants, absorbed, callStates,
        returnStates, stores, copies, systemWrites, threadLocalReads, mixedSlots);
  frame = 0;
  idCount_ = kFirstDefinedId;
  usesFloatingPoint = writesSystemState = makesSystemCall = returnsFromException = false;
  savesStackPointer = savesReturnAddress = callsReturningTwice = needsCaller = false;
}

}  // namespace stackcheck
