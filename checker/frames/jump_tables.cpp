#include "checker/frames/jump_tables.h"

#include <algorithm>

namespace stackcheck {
namespace {

enum class Landing : uint8_t { Label, Function, OtherCode, NoCode };

class TableReader {
 public:
  TableReader(const JumpQuery& query, std::span<const Candidate> entries, const TableLayout& tables)
      : query_(query), code_(query.code), entries_(entries), table_(entries[0].table) {
    // Data that isn't part of the table begins at the next symbol or table.
    const std::vector<Symbol>& symbols = code_.image().symbols;
    const auto symbol = std::ranges::upper_bound(symbols, table_, {}, &Symbol::address);
    const auto other = tables.starts.upper_bound(table_);
    limit_ = std::min(symbol == symbols.end() ? ~Address{0} : symbol->address,
                      other == tables.starts.end() ? ~Address{0} : *other);
  }

  bool read(bool endless, TableLayout& tables, JumpTargets& result) {
    overruns_ = checkIsTooWide();
    for (size_t index = 0; index < entries_.size(); ++index) {
      if (isUnchecked(entries_[index]) && table_ != 0) {
        guess(index);
      } else {
        take(entries_[index]);
      }
    }
    const Candidate& last = entries_.back();
    const bool ends = !isUnchecked(last) || (table_ != 0 && last.entry >= limit_);
    const bool fillsRange = !endless && found_.functions.size() == entries_.size();
    if ((guessedEnd_ != 0 || entries_[0].unchecked) && found_.labels.empty() && table_ != 0 &&
        !fillsRange) {
      // Nothing says where a table of functions ends, so its pointers are left to the flow
      // analysis.
      const bool plain = code_.image().read(entries_[0].entry, code_.abi().wordSize) ==
                         code_.addressOf(entries_[0].number);
      (plain ? result.pointer : result.unknown) = true;
      return ends;
    }
    tables.ledElsewhere |= !found_.labels.empty() &&
                           (reachesOtherCode_ || (guessedEnd_ != 0 && !found_.functions.empty()));
    if (guessedEnd_ > table_ + 1 && !fillsRange)
      tables.guessed.push_back({table_ + 1, guessedEnd_});
    result.labels.insert(result.labels.end(), found_.labels.begin(), found_.labels.end());
    result.functions.insert(result.functions.end(), found_.functions.begin(),
                            found_.functions.end());
    result.unknown |= found_.unknown;
    return ends;
  }

 private:
  Address pointerOf(const Candidate& each) const {
    return code_.addressOf(each.number) | query_.mode;
  }
  bool isUnchecked(const Candidate& each) const { return each.unchecked || overruns_; }

  Landing landingOf(Address pointer) const {
    if (query_.isLabel(pointer)) return Landing::Label;
    if (code_.routineAt(pointer) != nullptr) return Landing::Function;
    return code_.mayBeCode(pointer) ? Landing::OtherCode : Landing::NoCode;
  }

  // A comparison may belong to a search among cases, and let through more than a table holds.
  bool checkIsTooWide() const {
    if (table_ == 0 || landingOf(pointerOf(entries_[0])) != Landing::Label) return false;
    return std::ranges::any_of(entries_, [&](const Candidate& each) {
      const Address pointer = pointerOf(each);
      if (each.unchecked || code_.withoutMode(pointer) == 0) return false;
      return landingOf(pointer) == Landing::NoCode ||
             (query_.sweep != nullptr && query_.sweep->splitsInstruction(pointer));
    });
  }

  void take(const Candidate& each) {
    const Address pointer = pointerOf(each);
    const Landing landing = landingOf(pointer);
    if (each.unchecked && landing != Landing::Label && landing != Landing::Function) {
      found_.unknown |= !code_.nearCode(pointer) || found_.labels.empty();
    } else if (code_.withoutMode(pointer) != 0) {
      add(pointer, landing);
    }
  }

  void guess(size_t index) {
    const Candidate& each = entries_[index];
    if (each.entry >= limit_) return;
    const Address pointer = pointerOf(each);
    const Landing landing = landingOf(pointer);
    if (belongs(pointer, landing)) {
      guessedEnd_ = std::max(guessedEnd_, each.entry + 1);
      if (query_.sweep == nullptr || query_.sweep->mayStartCase(pointer)) add(pointer, landing);
      return;
    }
    // Where tables meet on the way to one jump, each entry is tried with each base.
    const bool hasOtherBase = guessedEnd_ > each.entry || (index + 1 < entries_.size() &&
                                                           entries_[index + 1].entry == each.entry);
    // A case that can't happen points just past the function.
    const bool impossible =
        each.entry != table_ && query_.isLabel(pointer - code_.abi().codeAlignment * 2);
    if (each.entry >= table_ && !hasOtherBase && !impossible) limit_ = each.entry;
  }

  bool belongs(Address pointer, Landing landing) {
    if (landing == Landing::Function) {
      const Summary& summary = code_.routineAt(pointer)->summary;
      return query_.sweep == nullptr || query_.clean || summary.needsCaller;
    }
    if (landing != Landing::Label) return false;
    if (query_.sweep == nullptr) return true;
    // A function has one cold part, and the next table may begin with that of another.
    const Routine* owner = code_.routineAt(code_.extentAt(code_.withoutMode(pointer)).begin);
    if (owner == nullptr || owner->kind != Routine::ColdPart) return true;
    const std::vector<Address>& own = query_.trace.absorbed;
    if (coldPart_ == nullptr) {
      const auto known = std::ranges::find_if(own, [&](Address address) {
        const Routine* routine = code_.routineAt(address);
        return routine != nullptr && routine->kind == Routine::ColdPart;
      });
      coldPart_ = known != own.end() ? code_.routineAt(*known) : owner;
    }
    return owner == coldPart_;
  }

  void add(Address pointer, Landing landing) {
    if (landing == Landing::Label && code_.withoutMode(pointer) > table_)
      limit_ = std::min(limit_, code_.withoutMode(pointer));
    reachesOtherCode_ |=
        landing == Landing::OtherCode && code_.extentAt(code_.withoutMode(pointer)).sized;
    const bool label = landing == Landing::Label || landing == Landing::OtherCode;
    (label ? found_.labels : found_.functions).push_back(pointer);
  }

  const JumpQuery& query_;
  const CodeMap& code_;
  const std::span<const Candidate> entries_;
  const Address table_;
  Address limit_ = 0;
  Address guessedEnd_ = 0;
  bool overruns_ = false;
  bool reachesOtherCode_ = false;
  const Routine* coldPart_ = nullptr;
  JumpTargets found_;
};

}  // namespace

bool acceptTable(const JumpQuery& query, std::span<const Candidate> entries, bool endless,
                 TableLayout& tables, JumpTargets& result) {
  return TableReader(query, entries, tables).read(endless, tables, result);
}

bool acceptUnrolledLoop(const JumpQuery& query, std::span<const Candidate> steps,
                        TableLayout& tables, JumpTargets& result) {
  constexpr int64_t kShortestStep = 4;
  const auto pointerOf = [&](const Candidate& each) {
    return query.code.addressOf(each.number) | query.mode;
  };
  const bool even = steps.size() > 2 && steps[1].number - steps[0].number >= kShortestStep &&
                    steps[2].number - steps[1].number == steps[1].number - steps[0].number;
  if (!even || result.pointer || !query.code.abi().hasThumbBit ||
      !query.isLabel(pointerOf(steps[0])))
    return result.unknown = true;
  const Address end = query.code.extentAt(query.code.withoutMode(pointerOf(steps[0]))).end;
  for (const Candidate& each : steps) {
    if (pointerOf(each) >= end) {
      tables.guessed.push_back({});
      return true;
    }
    if (query.isLabel(pointerOf(each))) result.labels.push_back(pointerOf(each));
  }
  result.unknown = true;
  return false;
}

}  // namespace stackcheck
