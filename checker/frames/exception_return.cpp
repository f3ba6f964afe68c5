// Handlers go back to the code that they interrupted. Start-up code uses the same instructions to
// change mode, and goes on at an address of its choice.
#include <algorithm>

#include "checker/frames/interpreter.h"

namespace stackcheck {

void Interpreter::returnFromException() {
  trace_.returnsFromException = true;
  trace_.returns.push_back({executor_.site()});
  if (code_.image().target.cortexM) return;
  trace_.needsNumbers = true;
  if (abi_.hasThumbBit && context_ == 0 && executor_.returnAddress().isConstant())
    resumeAt(executor_.returnAddress());
  reachLabels(takenLabels());
}

// The return itself may come later, or in a caller, so this counts as a call from the whole frame.
void Interpreter::resumeAt(const Value& target) {
  trace_.needsNumbers = true;
  const int64_t top = executor_.stackPointer().low;
  const StackPlace place = StackPlace::at(top);
  CallEvent call{executor_.site(), std::max(place.depth, trace_.frame)};
  call.onNewStack = place.region != Region::Own;
  if (target.isConstant()) {
    const Address pointer = code_.addressOf(target.low);
    if (std::ranges::contains(takenLabels(), pointer)) return;
    call.callee = pointer;
    dependencies_.push_back(pointer);
  } else if (std::ranges::contains(abi_.arguments, target.id)) {
    call.pointer = target;
  } else {
    return;
  }
  trace_.calls.push_back(call);
  if (detailed_) trace_.callStates.push_back(executor_.snapshot(top));
}

}  // namespace stackcheck
