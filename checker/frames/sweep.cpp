#include "checker/frames/sweep.h"

namespace stackcheck {

Sweep::Mark Sweep::markAt(Address address) {
  const Extent extent = code_.extentAt(address);
  if (!extent.sized || code_.abi().hasThumbBit) return Mark::Start;
  const auto [marks, added] = marks_.try_emplace(extent.begin);
  if (added) marks->second = mark(extent);
  return marks->second.empty() ? Mark::Start : marks->second[address - extent.begin];
}

std::vector<Sweep::Mark> Sweep::mark(const Extent& extent) {
  const ByteSpan bytes = code_.image().bytesFrom(extent.begin);
  if (bytes.size() < extent.end - extent.begin) return {};
  std::vector<Mark> marks(extent.end - extent.begin, Mark::Inside);
  std::vector<Op> ops;
  uint8_t itState = 0;
  // Since the last branch. Arguments that are pushed and popped cancel out.
  int64_t popped = 0;
  for (size_t offset = 0; offset < marks.size();) {
    marks[offset] = popped > 0 ? Mark::Epilogue : Mark::Start;
    ops.clear();
    offset += decoder_.decode(extent.begin + offset, bytes.subspan(offset), itState, ops).length;
    for (const Op& op : ops) {
      if (op.kind == OpKind::Unsupported) return {};
      if (op.kind >= OpKind::Branch && op.kind != OpKind::Call) {
        popped = 0;
      } else if (op.kind == OpKind::Add && op.dst == code_.abi().stackPointer && op.a == op.dst &&
                 op.b == kNoRegister) {
        popped += op.immediate;
      }
    }
  }
  return marks;
}

}  // namespace stackcheck
