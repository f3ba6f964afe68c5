// A function that splits compares the stack pointer with a guard in thread-local storage:
//
//     cmp %fs:0x70, %rsp       after a lea of the frame's end, if the frame has 256 bytes or more
//     jae body
//     call __morestack         runs the body on a new segment
//     ret
#include "checker/platform/split_prologue.h"

namespace stackcheck {
namespace {

constexpr int64_t kGuardOffset64 = 0x70;
constexpr int64_t kGuardOffset32 = 0x30;
constexpr uint64_t kRet = 0xc3;
constexpr size_t kMostBytesRead = 256;

bool transfersControl(const Op& op) { return op.kind >= OpKind::Branch; }

}  // namespace

SplitPrologueReader::SplitPrologueReader(const Image& image)
    : image_(image), decoder_(makeDecoder(image.target)) {}

void SplitPrologueReader::walk(Address start,
                               const std::function<bool(const Op&, Address)>& visit) {
  const ByteSpan code = image_.bytesFrom(start);
  std::vector<Op> ops;
  for (size_t at = 0; at < std::min(code.size(), kMostBytesRead); ops.clear()) {
    uint8_t itState = 0;
    at += decoder_->decode(start + at, code.subspan(at), itState, ops).length;
    for (const Op& op : ops) {
      if (!visit(op, start + at)) return;
    }
  }
}

bool SplitPrologueReader::touchesGuard(const Op& op, OpKind kind) const {
  return op.kind == kind && (op.flags & Op::kThreadLocal) != 0 && op.a == kNoRegister &&
         op.immediate == (image_.target.machine == Machine::I386 ? kGuardOffset32 : kGuardOffset64);
}

bool SplitPrologueReader::comparesWithGuard(Address function) {
  bool found = false;
  walk(function, [&](const Op& op, Address) {
    found = touchesGuard(op, OpKind::Load);
    return !found && !transfersControl(op);
  });
  return found;
}

std::optional<SlowPath> SplitPrologueReader::slowPathAt(Address start) {
  const Bytes word = image_.target.wordSize();
  Bytes pushed = word;
  std::optional<SlowPath> path;
  walk(start, [&](const Op& op, Address next) {
    pushed += op.kind == OpKind::Store ? word : 0;
    if (op.kind == OpKind::Call && op.b == kNoRegister && image_.read(next, 1) == kRet) {
      path = {static_cast<Address>(op.immediate), next, pushed};
    }
    return !transfersControl(op);
  });
  return path;
}

std::optional<SlowPath> SplitPrologueReader::slowPathOf(Address function) {
  std::optional<SlowPath> path;
  walk(function, [&](const Op& op, Address next) {
    if (op.kind == OpKind::Branch && op.condition != Condition::Always) {
      // The compilers branch to the slow path if below, or else past it.
      const bool taken =
          op.condition == Condition::Below || op.condition == Condition::BelowOrEqual;
      path = slowPathAt(taken ? op.immediate : next);
    }
    return !transfersControl(op) && op.kind != OpKind::Store;
  });
  return path;
}

std::optional<Bytes> SplitPrologueReader::roomLeftBy(Address function) {
  std::optional<Bytes> room;
  Op lastAdd;
  walk(function, [&](const Op& op, Address) {
    if (op.kind == OpKind::Add) lastAdd = op;
    if (!touchesGuard(op, OpKind::Store)) return op.kind != OpKind::Jump;
    if (lastAdd.dst == op.b && lastAdd.b == kNoRegister && lastAdd.immediate > 0) {
      room = lastAdd.immediate;
    }
    return false;
  });
  return room;
}

}  // namespace stackcheck
