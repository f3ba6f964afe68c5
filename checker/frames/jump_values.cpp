#include "checker/frames/jump_values.h"

#include <algorithm>
#include <map>

#include "checker/frames/jump_targets.h"

namespace stackcheck {
namespace {

constexpr size_t kMostCandidates = 1 << 17;
// Two longer lists are two indexes, and the range of the result says as much as all their pairs.
constexpr size_t kMostBases = 64;
constexpr int kMostDepth = 48;
constexpr int kMostSteps = 4096;
// Nothing below this is taken for a table, though firmware has code there: it is a field's offset.
constexpr Address kLowestTable = 256;

CandidateSet membersOf(Range range, bool unchecked, int64_t endlessCount) {
  CandidateSet result;
  result.endless =
      !range.bounded() || range.span() / std::max(range.stride, 1U) >= kMostCandidates ||
      (unchecked && range.span() / std::max(range.stride, 1U) >= kMostUncheckedEntries);
  if (result.endless) range = Range::between(0, endlessCount - 1);
  for (int64_t number = range.low;; number += range.stride) {
    result.list.push_back({.number = number, .unchecked = unchecked || result.endless});
    if (range.high - number < std::max<int64_t>(range.stride, 1)) return result;
  }
}

class Evaluator {
 public:
  Evaluator(const JumpQuery& query, int64_t endlessCount)
      : query_(query), wordSize_(query.code.abi().wordSize), endlessCount_(endlessCount) {}

  Evaluation run(const Value& value) {
    CandidateSet candidates = target(value);
    return {std::move(candidates), readEndlessTable_, work_, value, std::move(read_)};
  }

 private:
  const Definition* definitionOf(const Value& value) {
    const Definition* definition = query_.trace.definitionOf(value);
    if (definition != nullptr) read_.add(query_.trace, value.id);
    return definition;
  }

  // A value that may end up as the target itself.
  CandidateSet target(const Value& value) {
    ++work_;
    if (value.id == query_.executor.returnId()) return {.returns = true};
    if (value.stride == 0 && !value.isStack()) return exactly(value);
    const Definition* definition = definitionOf(value);
    if (definition == nullptr) return {.pointer = true};
    if (++steps_ > kMostSteps || path_.size() > kMostDepth) return {.failed = true};
    if (definition->kind == Definition::Merge && !merges_.insert({value.id, arithmetic_}).second) {
      return {};
    }
    // Back at a merge by way of arithmetic: the value changes around a loop.
    if (std::ranges::count(path_, value.id) != 0) return {.failed = true};
    path_.push_back(value.id);
    CandidateSet result = evaluate(*definition);
    work_ += result.list.size();
    path_.pop_back();
    if (value.has(Value::kTruncated)) {
      for (Candidate& each : result.list) {
        const Range low = Range::of(each.number);
        each.number = (value.low < 0 ? asSigned(low, 4) : asUnsigned(low, 4)).low;
      }
    }
    return result;
  }

  static CandidateSet exactly(const Value& value) {
    return {.list = {{value.low}}, .doubtful = value.has(Value::kDoubtful)};
  }

  // A value that goes into the target's arithmetic. If all else fails, it is an index in its range.
  CandidateSet operand(const Value& value) {
    if (value.isStack()) return {.failed = true};
    if (value.stride == 0) return exactly(value);
    // Loops and shared bases lead back to one value along many paths.
    const auto key = std::tuple(value.id, value.low, value.high, value.stride, value.flags,
                                value.width, insideIndex_);
    if (const auto known = operands_.find(key); known != operands_.end()) return known->second;
    return operands_[key] = expand(value);
  }

  CandidateSet expand(const Value& value) {
    const Range range = value.number(std::min<unsigned>(value.width, 4));
    if (value.has(Value::kChecked) && range.low >= 0) {
      if (CandidateSet members = membersOf(range, false, endlessCount_); !members.endless)
        return members;
    }
    if (const std::optional<Range> checked =
            query_.sweep != nullptr ? lastCheck(value) : std::nullopt) {
      return membersOf(*checked, false, endlessCount_);
    }
    const int outer = std::exchange(arithmetic_, ++steps_);
    const bool wasIndex = insideIndex_;
    CandidateSet result = target(value);
    arithmetic_ = outer;
    insideIndex_ = wasIndex;
    if (result.onlyNumbers() && !result.list.empty()) {
      if (!result.endless || !range.bounded() || range.span() >= kMostUncheckedEntries)
        return result;
    }
    // A merge of constant addresses with something else can't be an index.
    if (!result.list.empty() && !range.bounded() && holdsAddress(result)) return {.failed = true};
    CandidateSet members = membersOf(range, true, endlessCount_);
    members.pointer = result.pointer && members.endless;
    return members;
  }

  // A loop around a switch may check its counter only on entry, where each case knows that the next
  // is in range too.
  std::optional<Range> lastCheck(const Value& counter) {
    std::optional<Range> checked;
    std::set<ValueId> seen;
    bool followed = true;
    const auto visit = [&](this const auto& self, const Value& value) -> void {
      const Range range = value.number(std::min<unsigned>(value.width, 4));
      const Definition* made = definitionOf(value);
      ++work_;
      if (value.has(Value::kChecked) && range.low >= 0 && range.high < kMostUncheckedEntries) {
        checked = hull(checked.value_or(range), range);
      } else if (value.stride == 0 || !followed || !seen.insert(value.id).second) {
        return;
      } else if (made != nullptr && made->kind == Definition::Merge && seen.size() < kMostSteps) {
        query_.trace.forEachInput(*made, self);
      } else if (made != nullptr && made->kind == Definition::Operation &&
                 (made->op == OpKind::SignExtend ||
                  (made->op == OpKind::Add && made->b.isConstant() && made->b.low == 1))) {
        self(made->op == OpKind::Add ? made->a : made->b);
      } else {
        followed = false;
      }
    };
    visit(counter);
    return followed ? checked : std::nullopt;
  }

  bool holdsAddress(const CandidateSet& candidates) const {
    constexpr int64_t kHighestIndex = 4096;
    return !candidates.endless && std::ranges::any_of(candidates.list, [&](const Candidate& each) {
      return each.number > kHighestIndex &&
             query_.code.nearCode(query_.code.addressOf(each.number));
    });
  }

  CandidateSet evaluate(const Definition& definition) {
    CandidateSet result;
    switch (definition.kind) {
      case Definition::Merge:
        query_.trace.forEachInput(definition, [&](const Value& input) {
          // One input that is no number spoils an operand, whatever the others are.
          if (!result.failed && (arithmetic_ == 0 || result.onlyNumbers() || input.isConstant()))
            result.add(alternative(input));
        });
        return result;
      case Definition::Load:
        return load(definition);
      case Definition::Operation:
        return operate(definition);
      case Definition::CallResult:
        return {.pointer = true};
      default:
        return {.failed = true};
    }
  }

  CandidateSet alternative(const Value& value) {
    const bool index = arithmetic_ != 0 && value.has(Value::kChecked);
    return index ? operand(value) : target(value);
  }

  CandidateSet load(const Definition& definition) {
    if (definition.a.isStack() || definition.threadLocal) {
      // Only labels are accepted from a slot that may have changed, and only a compiler spills
      // those.
      CandidateSet result = definition.remembers ? target(definition.b) : CandidateSet{};
      result.failed = result.returns = false;
      result.doubtful = true;
      result.pointer |= result.list.empty() || arithmetic_ == 0;
      return result;
    }
    const bool isIndex = std::exchange(insideIndex_, true);
    const CandidateSet addresses = operand(definition.a);
    insideIndex_ = isIndex;
    if (!addresses.onlyNumbers() || (addresses.endless && isIndex)) return {.pointer = true};

    CandidateSet result{.doubtful = addresses.doubtful};
    result.list.reserve(addresses.list.size());
    Address table = 0;
    Address previous = ~Address{0};
    for (const Candidate& each : addresses.list) {
      const Address entry = query_.code.addressOf(each.number + definition.offset);
      table = each.table != 0 && addresses.list.size() > 1
                  ? query_.code.addressOf(static_cast<int64_t>(each.table) + definition.offset)
              : entry < previous ? entry
                                 : table;
      const bool overlaps =
          addresses.endless && entry > previous && entry - previous < definition.size;
      previous = entry;
      if (overlaps || (addresses.endless && table < kLowestTable)) return {.pointer = true};
      const std::optional<uint64_t> number = query_.executor.readConstant(entry, definition.size);
      if (number) {
        result.list.push_back({static_cast<int64_t>(*number), entry, table, each.unchecked});
      } else if (!each.unchecked || entry == table) {
        return {.pointer = true};
      }
    }
    readEndlessTable_ |= addresses.endless;
    return result;
  }

  // Some bytes that were loaded one by one, and shifted to their places.
  bool isPiece(const Value& value, int depth = 0) {
    constexpr int kDeepestPiece = 8;
    const Definition* made =
        value.stride != 0 && depth < kDeepestPiece ? definitionOf(value) : nullptr;
    if (made == nullptr || made->kind != Definition::Operation)
      return made != nullptr && made->kind == Definition::Load && made->size < 4;
    if (made->op == OpKind::ShiftLeft)
      return made->b.isConstant() && made->b.low % 8 == 0 && isPiece(made->a, depth + 1);
    return (made->op == OpKind::Add || made->op == OpKind::Or) && isPiece(made->a, depth + 1) &&
           isPiece(made->b, depth + 1);
  }

  CandidateSet operate(const Definition& definition) {
    if (definition.op == OpKind::Select) {
      CandidateSet result = alternative(definition.a);
      result.add(alternative(definition.b));
      return result;
    }
    // C libraries scramble the pointers that they store, and a packed one is loaded in pieces.
    const bool mixes =
        definition.op == OpKind::Xor ||
        (arithmetic_ == 0 && (definition.op == OpKind::Or || definition.op == OpKind::ShiftLeft));
    const bool joins = arithmetic_ == 0 && definition.op == OpKind::Add && isPiece(definition.a) &&
                       isPiece(definition.b);
    if (definition.op == OpKind::Mix || joins || (mixes && !definition.b.isConstant()))
      return {.pointer = true, .scrambled = true};
    // Setting or clearing a mode bit leaves a pointer one.
    const bool setsBits =
        definition.op == OpKind::Or || definition.op == OpKind::And || definition.op == OpKind::Add;
    const int64_t reach = definition.op == OpKind::Add ? 1 : 15;
    if (arithmetic_ == 0 && setsBits && definition.b.isConstant() &&
        (definition.op == OpKind::And ? ~definition.b.low : definition.b.low) <= reach &&
        (definition.op == OpKind::And ? definition.b.low < 0 : definition.b.low >= 0)) {
      CandidateSet result = target(definition.a);
      result.failed |= result.returns && definition.op == OpKind::Add;
      for (Candidate& each : result.list)
        each.number = apply(definition, each.number, definition.b.low);
      return result;
    }
    const CandidateSet a = operand(definition.a);
    return a.failed ? CandidateSet{.failed = true} : combine(definition, a, operand(definition.b));
  }

  CandidateSet combine(const Definition& definition, const CandidateSet& a,
                       const CandidateSet& b) const {
    const bool adds = definition.op == OpKind::Add;
    const bool scales = definition.op == OpKind::ShiftLeft || definition.op == OpKind::Multiply;
    const bool extends = definition.op == OpKind::Copy || definition.op == OpKind::SignExtend;
    const bool keepsOrder = adds || scales || extends || definition.op == OpKind::ShiftRight;
    if (adds && a.pointer && b.pointer && arithmetic_ == 0) return {.pointer = true, .sum = true};
    if (a.failed || b.failed || (a.endless && b.endless) ||
        ((a.endless || b.endless) && !keepsOrder) ||
        std::min(a.list.size(), b.list.size()) > kMostBases ||
        a.list.size() * b.list.size() > kMostCandidates) {
      return {.failed = true};
    }
    // An unknown number plus a constant that is no address is just as unknown, and still counts
    // from zero.
    if (adds && a.endless && b.list.size() == 1 &&
        (!holdsTable(b) || (definition.size < wordSize_ && query_.code.image().pointerWords))) {
      if (a.pointer) return {.pointer = true};
      if (a.list.size() > 1 && a.list[0].number == 0 && a.list[1].number == 1) return a;
    }
    // Two indexes may depend on each other, so that their checks allow more than can happen.
    const bool twoIndexes =
        a.list.size() > 1 && b.list.size() > 1 && insideIndex_ && !holdsTable(a) && !holdsTable(b);
    CandidateSet result{.endless = a.endless || b.endless, .doubtful = a.doubtful || b.doubtful};
    result.list.reserve(a.list.size() * b.list.size());
    // The shorter list holds the bases, and each base's run of addresses is a table.
    const bool baseFirst = a.list.size() <= b.list.size();
    const bool pairsTables =
        adds && !insideIndex_ && countsFromOwnTable(baseFirst ? b : a, baseFirst ? a : b);
    for (const Candidate& base : baseFirst ? a.list : b.list) {
      for (Candidate each : baseFirst ? b.list : a.list) {
        if (pairsTables && each.table != query_.code.addressOf(base.number)) continue;
        each.number = baseFirst ? apply(definition, base.number, each.number)
                                : apply(definition, each.number, base.number);
        if (each.entry == 0) each.entry = base.entry, each.table = base.table;
        each.unchecked |= base.unchecked || twoIndexes;
        if (insideIndex_ && adds && static_cast<Address>(base.number) >= kLowestTable) {
          each.table = static_cast<Address>(base.number);
        } else if (insideIndex_) {
          each.table = 0;
        }
        result.list.push_back(each);
      }
    }
    return result;
  }

  bool holdsTable(const CandidateSet& candidates) const {
    const Address first = query_.code.addressOf(candidates.list[0].number);
    return first >= kLowestTable && query_.code.image().sectionAt(first) != nullptr;
  }

  // Several tables lead to one jump, and each holds offsets from its own start.
  bool countsFromOwnTable(const CandidateSet& entries, const CandidateSet& bases) const {
    return bases.list.size() > 1 && std::ranges::all_of(entries.list, [&](const Candidate& each) {
             return std::ranges::any_of(bases.list, [&](const Candidate& base) {
               return each.table != 0 && each.table == query_.code.addressOf(base.number);
             });
           });
  }

  int64_t apply(const Definition& definition, int64_t a, int64_t b) const {
    if (definition.op == OpKind::SignExtend) return asSigned(Range::of(b), definition.size).low;
    const Range result = definition.op == OpKind::Copy
                             ? Range::of(b)
                             : compute(definition.op, Range::of(a), Range::of(b), definition.size);
    return definition.size < wordSize_ ? asUnsigned(result, definition.size).low : result.low;
  }

  const JumpQuery& query_;
  const unsigned wordSize_;
  const int64_t endlessCount_;
  bool readEndlessTable_ = false;
  std::vector<ValueId> path_;
  // Each merge is expanded once within one operand.
  std::set<std::pair<ValueId, int>> merges_;
  std::map<std::tuple<ValueId, int64_t, int64_t, uint16_t, uint8_t, uint8_t, bool>, CandidateSet>
      operands_;
  int arithmetic_ = 0;
  bool insideIndex_ = false;
  int steps_ = 0;
  size_t work_ = 0;
  Slice read_;
};

}  // namespace

void CandidateSet::add(const CandidateSet& other) {
  for (const Candidate& each : other.list) {
    // Many paths bring the same few bases.
    if (list.size() > kMostBases || !std::ranges::contains(list, each)) list.push_back(each);
  }
  returns |= other.returns;
  pointer |= other.pointer;
  sum |= other.sum;
  scrambled |= other.scrambled;
  failed |= other.failed || list.size() > kMostCandidates;
  endless |= other.endless;
  doubtful |= other.doubtful;
}

void Slice::add(const Trace& trace, ValueId id) {
  const Definition& definition = trace.definitions[id];
  definitions_.emplace_back(id, definition);
  if (definition.kind == Definition::Merge)
    trace.forEachInput(definition, [&](const Value& input) { inputs_.push_back(input); });
}

bool Slice::isPartOf(const Trace& trace) const {
  size_t next = 0;
  bool same = true;
  for (const auto& [id, definition] : definitions_) {
    if (!same || id >= trace.definitions.size() || trace.definitions[id] != definition)
      return false;
    if (definition.kind != Definition::Merge) continue;
    trace.forEachInput(definition, [&](const Value& input) {
      same = same && next < inputs_.size() && inputs_[next++] == input;
    });
  }
  return same && next == inputs_.size();
}

Evaluation evaluateJump(const JumpQuery& query, const Value& target, int64_t endlessCount) {
  return Evaluator(query, endlessCount).run(target);
}

}  // namespace stackcheck
