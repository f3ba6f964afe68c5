// A task switch is short hand-written code, so this walks it in address order and takes every
// instruction to run, which can only count too much.
#include "checker/platform/task_switch.h"

#include <algorithm>
#include <map>

#include "checker/isa/decoder.h"

namespace stackcheck {
namespace {

// For a handler whose symbol has no size.
constexpr uint64_t kUsualLength = 256;

// mrs Rd, psp
bool readsProcessStack(std::optional<uint64_t> word) {
  return word && (*word & 0xf0ffffff) == 0x8009f3ef;
}

// Each register that holds the process stack pointer plus an offset.
using Offsets = std::map<Register, int64_t>;

void track(const Op& op, Offsets& offsets) {
  if (op.dst == kNoRegister || op.kind == OpKind::CopyMemory) return;
  const bool adds = (op.kind == OpKind::Add || op.kind == OpKind::Subtract) && op.b == kNoRegister;
  const auto source = offsets.find(op.kind == OpKind::Copy ? op.b : adds ? op.a : kNoRegister);
  if (source == offsets.end()) {
    offsets.erase(op.dst);
    return;
  }
  const int64_t step = adds ? static_cast<int32_t>(op.immediate) : 0;
  offsets[op.dst] = source->second + (op.kind == OpKind::Subtract ? -step : step);
}

}  // namespace

Bytes savedBelowProcessStack(const Image& image, const Function& handler, bool floatingPoint) {
  const Section* section = image.sectionAt(handler.address);
  if (!section) return 0;
  const Address end = std::min(handler.address + (handler.size ? handler.size : kUsualLength),
                               section->address + section->bytes.size());
  const std::unique_ptr<Decoder> decoder = makeDecoder(image.target);
  Offsets offsets;
  Bytes deepest = 0;
  uint8_t itState = 0;
  for (Address at = handler.address; at < end;) {
    std::vector<Op> ops;
    const Instruction instruction =
        decoder->decode(at | 1, section->bytes.subspan(at - section->address), itState, ops);
    if (instruction.usesFloatingPoint && instruction.predicate != Condition::Always &&
        !floatingPoint) {
      ops.clear();
    }
    for (const Op& op : ops) {
      if (op.kind == OpKind::Store && offsets.contains(op.a)) {
        deepest = std::max(deepest, -(offsets[op.a] + op.immediate));
      }
      track(op, offsets);
    }
    if (const auto word = image.read(at, 4); readsProcessStack(word)) offsets[*word >> 24 & 15] = 0;
    at += instruction.length;
  }
  return deepest;
}

}  // namespace stackcheck
