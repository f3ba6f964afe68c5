#include "checker/frames/candidates.h"

#include <algorithm>

#include "checker/support/parallel.h"

namespace stackcheck {
namespace {

// After this many rounds of one address for each gap, all that is still held becomes a function.
constexpr unsigned kMostReleases = 8;
constexpr size_t kMostUnknownCallees = 16;

// Sorted and apart.
std::vector<Extent> understoodCode(std::span<const Findings> findings) {
  std::vector<Extent> all;
  for (const Findings& each : findings) {
    if (!each.confused) all.insert(all.end(), each.code.begin(), each.code.end());
  }
  std::ranges::sort(all, {}, &Extent::begin);
  std::vector<Extent> merged;
  for (const Extent& extent : all) {
    if (merged.empty() || merged.back().end < extent.begin) merged.push_back(extent);
    merged.back().end = std::max(merged.back().end, extent.end);
  }
  return merged;
}

bool hasCause(const Trace& trace, auto test) {
  return std::ranges::any_of(
      trace.causes, [&](const CauseEvent& cause) { return trace.live(cause) && test(cause); });
}

bool isUndecoded(const CauseEvent& cause) { return cause.kind == CauseKind::Undecoded; }

}  // namespace

Candidates::Candidates(CodeMap& code)
    : code_(code),
      hasAllSymbols_(std::ranges::any_of(code.image().symbols, [](const Symbol& symbol) {
        return symbol.kind == SymbolKind::Function && !symbol.global && !symbol.file.empty();
      })) {
  for (const Address pointer : code.storedPointers()) propose(pointer);
}

void Candidates::propose(Address pointer) {
  if (code_.routineAt(pointer) != nullptr || !code_.mayBeCode(pointer)) return;
  const std::span<const Symbol> symbols = code_.symbolsAt(code_.withoutMode(pointer));
  if (std::ranges::count(symbols, SymbolKind::Object, &Symbol::kind) != 0) return;
  if (!symbols.empty()) {
    code_.add(pointer);
  } else if (!code_.insideSizedThing(code_.withoutMode(pointer)) &&
             seen_.insert(pointer, true).second) {
    proposed_.push_back(pointer);
  }
}

bool Candidates::readsAsData(Interpreter& interpreter, Address pointer) const {
  const Image& image = code_.image();
  if (std::ranges::binary_search(image.mappings, code_.withoutMode(pointer), {}, &Mapping::address))
    return false;
  std::vector<Address> unknown = {pointer};
  for (size_t next = 0; next < std::min(unknown.size(), kMostUnknownCallees); ++next) {
    if (!code_.mayBeCode(unknown[next])) return true;
    const Routine routine{unknown[next]};
    const Trace& trace = interpreter.glanceAt(routine);
    if (hasCause(trace, isUndecoded)) return true;
    for (const CallEvent& call : trace.calls) {
      if (!call.callee || code_.routineAt(*call.callee) != nullptr) continue;
      // A ROM may have no symbols either, but code that calls one returns in good order.
      const bool mayBeRom =
          !code_.nearCode(*call.callee) &&
          (!trace.returns.empty() || !code_.symbolsAt(code_.withoutMode(*call.callee)).empty());
      if (!mayBeRom && std::ranges::count(unknown, *call.callee) == 0)
        unknown.push_back(*call.callee);
    }
  }
  return false;
}

Candidates::Verdict Candidates::judge(Interpreter& interpreter, Address pointer) const {
  if (hasAllSymbols_ && readsAsData(interpreter, pointer)) return Verdict::Data;
  const Routine routine{pointer};
  const Trace& trace = interpreter.glanceAt(routine);
  if (hasCause(trace, [](const CauseEvent& cause) { return cause.leaves || isUndecoded(cause); }))
    return Verdict::Fragment;
  return interpreter.isConfused() ? Verdict::Confused : Verdict::Function;
}

std::vector<Candidates::Verdict> Candidates::judgeAll(std::span<const Address> pointers) const {
  std::vector<Verdict> verdicts(pointers.size());
  parallelFor(pointers.size(), [&](size_t index, unsigned worker) {
    verdicts[index] = judge(code_.interpreter(worker), pointers[index]);
  });
  return verdicts;
}

void Candidates::tryProposals() {
  std::erase_if(proposed_, [&](Address pointer) { return code_.routineAt(pointer) != nullptr; });
  const std::vector<Verdict> verdicts = judgeAll(proposed_);
  for (size_t index = 0; index < proposed_.size(); ++index) {
    if (verdicts[index] == Verdict::Function) {
      code_.add(proposed_[index]);
    } else if (verdicts[index] == Verdict::Data ||
               (verdicts[index] == Verdict::Fragment && hasAllSymbols_)) {
      code_.noteDataAmongCode();
    } else {
      held_.push_back(proposed_[index]);
    }
  }
  proposed_.clear();
}

bool Candidates::release(std::span<const Findings> findings) {
  std::erase_if(held_, [&](Address pointer) { return code_.routineAt(pointer) != nullptr; });
  if (held_.empty()) return false;
  const std::vector<Extent> understood = understoodCode(findings);
  const auto inside = std::ranges::partition(held_, [&](Address pointer) {
    const Address address = code_.withoutMode(pointer);
    const auto next = std::ranges::upper_bound(understood, address, {}, &Extent::begin);
    return next == understood.begin() || !next[-1].contains(address);
  });
  // What one function runs without trouble, and makes no sense alone, relies on that one's frame.
  // It is tried again, now that it is known which of its calls return.
  const std::vector<Address> covered(inside.begin(), inside.end());
  held_.erase(inside.begin(), inside.end());
  const std::vector<Verdict> verdicts = judgeAll(covered);
  for (size_t index = 0; index < covered.size(); ++index) {
    if (verdicts[index] != Verdict::Fragment) held_.push_back(covered[index]);
  }

  // The first address after a function may start another, which holds the rest.
  std::ranges::sort(held_);
  Address gapEnd = 0;
  ++releases_;
  for (const Address pointer : held_) {
    if (pointer < gapEnd && releases_ < kMostReleases) continue;
    gapEnd = code_.nextStart(pointer);
    code_.add(pointer);
  }
  return !held_.empty();
}

}  // namespace stackcheck
