// Callers need their callees' summaries, and the call graph isn't known until they are interpreted.
// So each function assumes what is known so far, and is interpreted again if that proves wrong.
// Helpers that bend the ABI or never return are small, so going by size makes that rare.

#include "checker/frames/findings.h"

#include <algorithm>

#include "checker/support/parallel.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

constexpr size_t kSmallestBatch = 64;
constexpr size_t kLargestBatch = 4096;
// A summary that is still changing after this many tries is part of a cycle that won't settle.
constexpr uint32_t kMostRevisions = 16;

std::vector<FoundCall> liveCalls(const Trace& trace) {
  std::vector<FoundCall> calls;
  calls.reserve(static_cast<size_t>(
      std::ranges::count_if(trace.calls, [&](const Site& call) { return trace.live(call); })));
  for (const CallEvent& call : trace.calls) {
    if (trace.live(call) && !call.dead) {
      calls.push_back({call.at, call.depth, call.callee, call.tail, call.onNewStack});
    }
  }
  // Of the ways to reach one call, the deepest stands for all.
  const auto key = [](const FoundCall& call) {
    return std::tuple(call.at, call.callee, call.tail);
  };
  std::ranges::sort(calls, {},
                    [&](const FoundCall& call) { return std::pair(key(call), -call.depth); });
  calls.erase(std::ranges::unique(calls, {}, key).begin(), calls.end());
  return calls;
}

Findings keep(const Interpreter& interpreter, const Trace& trace) {
  Findings findings{.interpreted = true,
                    .confused = interpreter.isConfused(),
                    .usesFloatingPoint = trace.usesFloatingPoint,
                    .writesSystemState = trace.writesSystemState,
                    .guessedTableEnds = interpreter.guessedTableEnds(),
                    .resumesContext = interpreter.resumesContext(),
                    .frame = trace.frame,
                    .calls = liveCalls(trace),
                    .codeConstants = trace.codeConstants,
                    .absorbed = trace.absorbed};
  std::ranges::copy_if(trace.causes, std::back_inserter(findings.causes),
                       [&](const Site& cause) { return trace.live(cause); });
  const auto key = [](const CauseEvent& cause) { return std::pair(cause.at, cause.kind); };
  std::ranges::stable_sort(findings.causes, {}, key);
  findings.causes.erase(std::ranges::unique(findings.causes, {}, key).begin(),
                        findings.causes.end());
  sortUnique(findings.codeConstants);
  findings.codeConstants.shrink_to_fit();
  sortUnique(findings.absorbed);
  return findings;
}

class Rounds {
 public:
  explicit Rounds(CodeMap& code) : code_(code) {}

  std::vector<Findings> run() {
    noticeNewRoutines();
    drain();
    // Where a function ends is clearer now that its neighbours are known.
    for (uint32_t index = 0; index < findings_.size(); ++index) {
      if (findings_[index].confused && progress_[index].knownRoutines != findings_.size() &&
          code_.routines()[index].size == 0) {
        enqueue(index);
      }
    }
    drain();
    // Most cold parts have been run by their owners, and mean nothing alone.
    std::vector<bool> absorbed(findings_.size());
    for (const Findings& findings : findings_) {
      for (const Address address : findings.absorbed) {
        if (const Routine* routine = code_.routineAt(address)) absorbed[routine->index] = true;
      }
    }
    for (const Routine& routine : code_.routines()) {
      const bool called = !progress_[routine.index].dependants.empty();
      if (routine.kind == Routine::ColdPart && (called || !absorbed[routine.index]))
        enqueue(routine.index);
    }
    drain();
    for (const auto& [address, index] : code_.starts()) {
      if (findings_[index].writesSystemState) code_.addSystemWriter(address);
    }
    return std::move(findings_);
  }

 private:
  struct Progress {
    bool queued = false;
    uint32_t revisions = 0;
    size_t knownRoutines = 0;
    std::vector<uint32_t> dependants;
  };
  struct Outcome {
    Summary summary;
    std::vector<Address> entered;
  };

  void enqueue(uint32_t index) {
    if (!std::exchange(progress_[index].queued, true)) queue_.push_back(index);
  }

  void noticeNewRoutines() {
    const size_t first = findings_.size();
    findings_.resize(code_.routines().size());
    progress_.resize(findings_.size());
    for (size_t index = first; index < findings_.size(); ++index) {
      const Routine::Kind kind = code_.routines()[index].kind;
      if (kind == Routine::Code || kind == Routine::Guess) enqueue(static_cast<uint32_t>(index));
    }
  }

  void drain() {
    while (!queue_.empty()) {
      std::vector<uint32_t> round = std::exchange(queue_, {});
      std::ranges::stable_sort(round, {},
                               [&](uint32_t index) { return code_.routines()[index].size; });
      const size_t batch = std::clamp(round.size() / 8, kSmallestBatch, kLargestBatch);
      for (size_t first = 0; first < round.size(); first += batch) {
        interpretBatch(std::span(round).subspan(first, std::min(batch, round.size() - first)));
      }
    }
  }

  void interpretBatch(std::span<const uint32_t> batch) {
    std::vector<Outcome> outcomes(batch.size());
    // The largest first, so that no thread is left with one at the end.
    parallelFor(batch.size(), [&](size_t countdown, unsigned worker) {
      const size_t position = batch.size() - 1 - countdown;
      Interpreter& interpreter = code_.interpreter(worker);
      const Trace& trace = interpreter.interpret(code_.routines()[batch[position]]);
      findings_[batch[position]] = keep(interpreter, trace);
      outcomes[position] = {interpreter.summary(), interpreter.dependencies()};
      sortUnique(outcomes[position].entered);
    });
    for (size_t position = 0; position < batch.size(); ++position) {
      const uint32_t index = batch[position];
      progress_[index].queued = false;
      progress_[index].knownRoutines = findings_.size();
      for (const Address pointer : outcomes[position].entered) {
        const uint32_t callee = code_.add(pointer).index;
        if (callee >= progress_.size()) noticeNewRoutines();
        progress_[callee].dependants.push_back(index);
      }
      for (const Address pointer : findings_[index].codeConstants) code_.addIfEntry(pointer);
    }
    noticeNewRoutines();
    for (size_t position = 0; position < batch.size(); ++position) {
      publish(batch[position], outcomes[position].summary);
    }
  }

  void publish(uint32_t index, const Summary& summary) {
    if (summary == code_.routines()[index].summary) return;
    if (++progress_[index].revisions > kMostRevisions) {
      findings_[index].causes.push_back({{code_.withoutMode(code_.routines()[index].entry)},
                                         CauseKind::Budget,
                                         "has an effect on its callers that doesn't settle"});
      return;
    }
    code_.setSummary(index, summary);
    for (const uint32_t dependant : std::exchange(progress_[index].dependants, {}))
      enqueue(dependant);
  }

  CodeMap& code_;
  std::vector<Findings> findings_;
  std::vector<Progress> progress_;
  std::vector<uint32_t> queue_;
};

}  // namespace

std::vector<Findings> interpretAll(CodeMap& code) { return Rounds(code).run(); }

}  // namespace stackcheck
