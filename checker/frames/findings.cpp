// Callers need their callees' summaries, and the call graph isn't known until they are interpreted.
// So each function assumes what is known so far, and is interpreted again if that proves wrong.
// Helpers that bend the ABI or never return are small, so going by size makes that rare.

#include "checker/frames/findings.h"

#include <algorithm>
#include <queue>

#include "checker/frames/candidates.h"
#include "checker/support/parallel.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

constexpr size_t kSmallestBatch = 32;
constexpr size_t kLargestBatch = 1024;
constexpr size_t kBatchesPerImage = 16;
// Gives a function with no size one, from the number of blocks that it ran.
constexpr uint64_t kBytesPerRun = 16;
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
  explicit Rounds(CodeMap& code) : code_(code), candidates_(code) {}

  std::vector<Findings> run() {
    drain();
    retryUnsized();
    while (candidates_.release(findings_)) drain();
    retryUnsized();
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
    while (candidates_.release(findings_)) drain();
    for (const auto& [address, index] : code_.starts()) {
      if (findings_[index].writesSystemState) code_.addSystemWriter(address);
    }
    return std::move(findings_);
  }

 private:
  struct Progress {
    bool queued = false;
    uint32_t revisions = 0;
    // Where the next function started, when this one was interpreted.
    Address end = 0;
    uint64_t weight = 0;
    std::vector<uint32_t> dependants;
  };
  struct Outcome {
    Summary summary;
    std::vector<uint32_t> callees;
    std::vector<Address> newCallees;
    std::vector<Address> newConstants;
  };

  void enqueue(uint32_t index) {
    if (!std::exchange(progress_[index].queued, true))
      queue_.emplace(progress_[index].weight, index);
  }

  void noticeNewRoutines() {
    const size_t first = findings_.size();
    findings_.resize(code_.routines().size());
    progress_.resize(findings_.size());
    for (size_t index = first; index < findings_.size(); ++index) {
      const Routine::Kind kind = code_.routines()[index].kind;
      progress_[index].weight = code_.routines()[index].size;
      if (kind == Routine::Code || kind == Routine::Guess) enqueue(static_cast<uint32_t>(index));
    }
  }

  // Where a function ends is clearer once its neighbours are known.
  void retryUnsized() {
    for (const Routine& routine : code_.routines()) {
      if (findings_[routine.index].confused && routine.size == 0 &&
          progress_[routine.index].end != code_.nextStart(routine.entry)) {
        enqueue(routine.index);
      }
    }
    drain();
  }

  void drain() {
    for (std::vector<uint32_t> batch;; batch.clear()) {
      candidates_.tryProposals();
      noticeNewRoutines();
      if (queue_.empty()) return;
      const size_t size =
          std::clamp(findings_.size() / kBatchesPerImage, kSmallestBatch, kLargestBatch);
      for (; batch.size() < size && !queue_.empty(); queue_.pop())
        batch.push_back(queue_.top().second);
      // The largest first, so that no thread is left with one at the end.
      std::ranges::reverse(batch);
      interpretBatch(batch);
    }
  }

  Outcome interpret(const Routine& routine, Interpreter& interpreter) {
    const Trace& trace = interpreter.interpret(routine);

    Findings& findings = findings_[routine.index] = keep(interpreter, trace);
    findings.code = interpreter.ranCode();
    if (routine.size == 0) {
      progress_[routine.index].end = code_.nextStart(routine.entry);
      progress_[routine.index].weight = trace.superseded.size() * kBytesPerRun;
    }
    Outcome outcome{interpreter.summary()};
    outcome.callees.reserve(interpreter.dependencies().size());
    for (const Address pointer : interpreter.dependencies()) {
      const Routine* callee = code_.routineAt(pointer);
      callee != nullptr ? outcome.callees.push_back(callee->index)
                        : outcome.newCallees.push_back(pointer);
    }
    sortUnique(outcome.callees);
    sortUnique(outcome.newCallees);
    std::ranges::copy_if(findings.codeConstants, std::back_inserter(outcome.newConstants),
                         [&](Address pointer) { return code_.routineAt(pointer) == nullptr; });
    return outcome;
  }

  void interpretBatch(std::span<const uint32_t> batch) {
    std::vector<Outcome> outcomes(batch.size());
    parallelFor(batch.size(), [&](size_t position, unsigned worker) {
      outcomes[position] = interpret(code_.routines()[batch[position]], code_.interpreter(worker));
    });
    for (Outcome& outcome : outcomes) {
      for (const Address pointer : outcome.newCallees)
        outcome.callees.push_back(code_.add(pointer).index);
      for (const Address pointer : outcome.newConstants) candidates_.propose(pointer);
    }
    noticeNewRoutines();
    for (size_t position = 0; position < batch.size(); ++position) {
      progress_[batch[position]].queued = false;
      for (const uint32_t callee : outcomes[position].callees)
        progress_[callee].dependants.push_back(batch[position]);
    }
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
  Candidates candidates_;
  std::vector<Findings> findings_;
  std::vector<Progress> progress_;
  // By weight and index, the lightest first.
  using Waiting = std::pair<uint64_t, uint32_t>;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> queue_;
};

}  // namespace

std::vector<Findings> interpretAll(CodeMap& code) { return Rounds(code).run(); }

}  // namespace stackcheck
