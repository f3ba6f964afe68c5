#include "checker/frames/jump_targets.h"

#include <algorithm>
#include <ranges>

#include "checker/frames/jump_tables.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

// Clears `allEnd` if a table may go on past its candidates.
JumpTargets accept(const JumpQuery& query, const CandidateSet& candidates, bool endless,
                   TableLayout& tables, bool& allEnd) {
  JumpTargets result{.returns = candidates.returns,
                     .pointer = candidates.pointer,
                     .sum = candidates.sum,
                     .scrambled = candidates.scrambled,
                     .unknown = candidates.failed};
  if (result.unknown) return result;
  if (candidates.endless) {
    allEnd = acceptUnrolledLoop(query, candidates.list, tables, result);
    return result;
  }
  auto byTable = candidates.list | std::views::chunk_by([](const Candidate& a, const Candidate& b) {
                   return a.table == b.table;
                 });
  for (const auto entries : byTable) {
    if (entries[0].table != 0) tables.starts.insert(entries[0].table);
  }
  for (const auto entries : byTable) allEnd &= acceptTable(query, entries, endless, tables, result);
  if (candidates.doubtful && !result.functions.empty()) {
    result.functions.clear();
    result.pointer = true;
  }
  sortUnique(result.labels);
  sortUnique(result.functions);
  return result;
}

// Unless the candidates are endless, they are sorted by table and entry.
const Evaluation& evaluate(const JumpQuery& query, const Value& target, int64_t endlessCount,
                           TableLayout& tables) {
  const auto [known, added] = tables.evaluations.try_emplace({target.id, endlessCount});
  Evaluation& evaluation = known->second;
  if (!added && evaluation.target == target && evaluation.read.isPartOf(query.trace)) {
    tables.work += evaluation.read.size() + evaluation.candidates.list.size();
    return evaluation;
  }
  evaluation = evaluateJump(query, target, endlessCount);
  tables.work += evaluation.work;
  const auto place = [](const Candidate& each) { return std::pair(each.table, each.entry); };
  std::vector<Candidate>& list = evaluation.candidates.list;
  if (!evaluation.candidates.endless && !std::ranges::is_sorted(list, {}, place))
    std::ranges::stable_sort(list, {}, place);
  return evaluation;
}

}  // namespace

// Most unknown numbers are pointers and most tables are short, so an index starts with few values.
JumpTargets findJumpTargets(const JumpQuery& query, const Value& target, TableLayout& tables) {
  constexpr int64_t kGrowth = 8;
  for (int64_t count = kMostUncheckedEntries / (kGrowth * kGrowth * kGrowth);; count *= kGrowth) {
    const Evaluation& evaluation = evaluate(query, target, count, tables);
    const CandidateSet& candidates = evaluation.candidates;
    bool allEnd = true;
    JumpTargets result = accept(query, candidates, evaluation.readEndlessTable, tables, allEnd);
    if (allEnd || !(evaluation.readEndlessTable || candidates.endless) ||
        count == kMostUncheckedEntries)
      return result;
  }
}

}  // namespace stackcheck
