#include "checker/pointers/copy_loops.h"

#include <llvm/ADT/SmallVector.h>

#include "checker/pointers/body.h"

namespace stackcheck {
namespace {

constexpr int kMostSteps = 8;

// An address: a start, and a distance from it that changes around a loop.
struct Cursor {
  CopyLoop::Start start;
  // The distance is this value, or else it grows by `turn` each time that `block` is entered.
  ValueId index = kNoId;
  Address block = 0;
  int64_t turn = 0;

  bool movesWith(const Cursor& other) const {
    return (index != kNoId && index == other.index) ||
           (turn != 0 && block == other.block && turn == other.turn);
  }
};

const Definition* madeBy(const Trace& trace, const Value& value, Definition::Kind kind) {
  const Definition* definition = value.stride != 0 ? trace.definitionOf(value) : nullptr;
  return definition != nullptr && definition->kind == kind ? definition : nullptr;
}

CopyLoop::Start withoutConstants(const Trace& trace, CopyLoop::Start sum) {
  for (int step = 0; step < kMostSteps; ++step) {
    const Definition* made = madeBy(trace, sum.base, Definition::Operation);
    if (made == nullptr || !made->b.isConstant() || magnitude(made->b.low) >= kLowestPointer ||
        (made->op != OpKind::Add && made->op != OpKind::Subtract))
      break;
    sum = {made->a, sum.offset + (made->op == OpKind::Add ? made->b.low : -made->b.low)};
  }
  return sum;
}

// A value that has one start, and goes up by a constant.
std::optional<Cursor> counterOf(const Trace& trace, const Value& value) {
  const Definition* merge = madeBy(trace, value, Definition::Merge);
  if (merge == nullptr) return std::nullopt;
  const Induction induction = inductionOf(trace, value.id);
  if (induction.starts.empty()) return std::nullopt;
  // The interpreter sees the first turns as constants, so there may seem to be several starts.
  const auto& [start, step] = *std::ranges::min_element(induction.starts, {}, [](const auto& each) {
    return each.first.lowPlus(each.second.offset);
  });
  const bool oneStart = std::ranges::all_of(induction.starts, [&](const auto& each) {
    return &each.first == &start || (each.first.stride == 0 && start.stride == 0 &&
                                     each.first.isStack() == start.isStack() &&
                                     each.first.low == start.lowPlus(step.stride));
  });
  if (!oneStart || step.stride == 0 || step.down) return std::nullopt;
  return Cursor{{start, step.offset}, kNoId, merge->at, step.stride};
}

// A compiler may count up from below zero, towards the ends of the two buffers.
std::optional<Cursor> indexedBy(const Trace& trace, const CopyLoop::Start& base,
                                const Value& value) {
  const auto [index, offset] = withoutConstants(trace, {value, base.offset});
  if (index.isStack() || index.stride == 0) return std::nullopt;
  const std::optional<Cursor> counter = counterOf(trace, index);
  if (counter && counter->start.base.isConstant() && counter->start.base.low >= 0 &&
      counter->start.base.low < kLowestPointer) {
    const int64_t first = counter->start.base.lowPlus(counter->start.offset);
    return Cursor{{base.base, offset + first}, index.id, counter->block, counter->turn};
  }
  const Definition* load = madeBy(trace, index, Definition::Load);
  const bool variable = load != nullptr && load->a.isStackSlot() && base.base.stride == 0;
  if (!variable && (index.low < 0 || !isIndex(trace, index))) return std::nullopt;
  return Cursor{{base.base, offset}, index.id};
}

std::optional<Cursor> cursorOf(const Trace& trace, const Value& address, int64_t displacement) {
  const auto [value, offset] = withoutConstants(trace, {address, displacement});
  // x86 writes table(%rax) with the table in the displacement.
  if (displacement >= kLowestPointer && !value.isStack())
    return indexedBy(trace, {Value::constant(0), offset}, value);
  if (std::optional<Cursor> cursor = counterOf(trace, value)) {
    cursor->start.offset += offset;
    return cursor;
  }
  const Definition* sum = madeBy(trace, value, Definition::Operation);
  if (sum == nullptr || sum->op != OpKind::Add) return std::nullopt;
  const std::optional<Cursor> cursor = indexedBy(trace, {sum->a, offset}, sum->b);
  return cursor ? cursor : indexedBy(trace, {sum->b, offset}, sum->a);
}

// Through masks and extensions that leave the stored bytes as they are.
const Definition* loadOf(const Trace& trace, Value value, unsigned size) {
  for (int step = 0; step < kMostSteps; ++step) {
    const Definition* made = madeBy(trace, value, Definition::Operation);
    if (made == nullptr) break;
    if (made->op == OpKind::Mix) {
      // x86 loads a byte into part of a register.
      const Definition* part = madeBy(trace, made->a, Definition::Load);
      value = part != nullptr && part->at == made->at ? made->a : made->b;
      part = madeBy(trace, value, Definition::Load);
      if (part == nullptr || part->at != made->at) return nullptr;
      break;
    }
    const bool extends =
        (made->op == OpKind::Copy || made->op == OpKind::SignExtend) && made->size >= size;
    if (!extends &&
        !(made->op == OpKind::And && size == 1 && made->b.isConstant() && made->b.low == 0xff))
      break;
    value = extends ? made->b : made->a;
  }
  const Definition* load = madeBy(trace, value, Definition::Load);
  return load != nullptr && load->size == size && !load->threadLocal ? load : nullptr;
}

}  // namespace

std::optional<CopyLoop> copyLoopOf(const Trace& trace, const StoreEvent& store) {
  const Definition* load =
      store.flags == 0 && store.base.stride != 0 ? loadOf(trace, store.value, store.size) : nullptr;
  const std::optional<Cursor> from =
      load != nullptr ? cursorOf(trace, load->a, load->offset) : std::nullopt;
  const std::optional<Cursor> to = from ? cursorOf(trace, store.base, store.offset) : std::nullopt;
  if (!to || !to->movesWith(*from)) return std::nullopt;
  // A loop that takes one field of each element is no copy of the whole.
  const bool dense = to->turn != 0 ? to->turn == store.size : store.size == 1;
  return dense ? std::optional(CopyLoop{to->start, from->start}) : std::nullopt;
}

}  // namespace stackcheck
