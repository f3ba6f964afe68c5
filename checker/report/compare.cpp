#include "checker/report/compare.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <set>

#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using CauseKey = std::pair<CauseKind, std::string>;

// What stays of a symbol from one build to the next.
std::string lastingName(std::string_view symbol) {
  const llvm::StringRef stem = withoutCloneSuffix(symbol);
  const bool hashed = stem.starts_with("_R") || (stem.ends_with("E") && stem.contains("17h"));
  return hashed ? demangle(stem) : stem.str();
}

// Names that static functions of different files share, in either program.
llvm::StringSet<> sharedNames(const Program& before, const Program& after) {
  llvm::StringSet<> shared;
  for (const Program* program : {&before, &after}) {
    llvm::StringMap<std::string_view> fileOf;
    for (const Function& function : program->functions) {
      if (function.file.empty()) continue;
      const std::string name = lastingName(function.name);
      if (fileOf.try_emplace(name, function.file).first->second != function.file)
        shared.insert(name);
    }
  }
  return shared;
}

// One program, with its functions grouped under keys that mean the same in the other.
class Version {
 public:
  Version(const Subject& subject, const llvm::StringSet<>& shared) : subject(subject) {
    for (const Function& function : subject.program.functions) {
      std::string key = lastingName(function.name);
      if (shared.contains(key)) key += " " + std::string(baseName(function.file));
      clones_[key].push_back(static_cast<FunctionId>(keys_.size()));
      keys_.push_back(std::move(key));
    }
  }

  llvm::StringRef keyOf(FunctionId function) const { return keys_[function]; }
  llvm::StringRef keyOf(const Step& step) const {
    return step.function == kNoFunction ? step.label : keyOf(step.function);
  }
  const std::string& nameOf(const Step& step) const {
    return step.function == kNoFunction ? step.label
                                        : subject.program.functions[step.function].name;
  }

  llvm::ArrayRef<FunctionId> clones(llvm::StringRef key) const {
    const auto found = clones_.find(key);
    if (found == clones_.end()) return {};
    return found->second;
  }

  std::optional<Bytes> largestFrame(llvm::StringRef key) const {
    Bytes largest = 0;
    for (const FunctionId id : clones(key)) {
      if (!subject.program.functions[id].frameKnown()) return std::nullopt;
      largest = std::max(largest, subject.program.functions[id].frame);
    }
    return largest;
  }

  bool calls(llvm::StringRef caller, llvm::StringRef callee) const {
    const auto isCallee = [&](FunctionId id) { return keyOf(id) == callee; };
    for (const FunctionId id : clones(caller)) {
      for (const CallSite& call : subject.program.functions[id].calls) {
        if (!call.indirect() && isCallee(call.target)) return true;
        if (call.targets == kNoTargetSet) continue;
        if (llvm::any_of(subject.program.targetSets[call.targets].functions, isCallee)) return true;
      }
    }
    return false;
  }

  StackChange::Side side(size_t stack) const {
    const StackResult& judged = subject.result.stacks[stack];
    return {judged.verdict, judged.known, judged.bounded, subject.program.stacks[stack].limit};
  }

  CauseKey keyOf(const Cause& cause) const {
    if (cause.function == kNoFunction) return {cause.kind, ""};
    return {cause.kind, lastingName(subject.program.functions[cause.function].name)};
  }

  const Subject& subject;

 private:
  std::vector<std::string> keys_;
  llvm::StringMap<std::vector<FunctionId>> clones_;
};

class Comparer {
 public:
  Comparer(const Subject& before, const Subject& after, const llvm::StringSet<>& shared)
      : old_(before, shared), new_(after, shared) {
    for (const Cause& cause : before.result.causes) oldCauses_.insert(old_.keyOf(cause));
  }

  Comparison run() const {
    Comparison comparison = {old_.subject.program.name, new_.subject.program.name, stackChanges(),
                             frameChanges()};
    comparison.unchangedStacks = std::erase_if(comparison.stacks, [](const StackChange& change) {
      return change.before == change.after && change.newCauses.empty();
    });
    std::ranges::stable_sort(comparison.stacks, std::greater(), [](const StackChange& change) {
      return std::pair(!change.newCauses.empty(), change.growth());
    });
    std::ranges::stable_sort(comparison.frames, std::greater(), &FrameChange::growth);
    return comparison;
  }

 private:
  // Stacks of one name are paired in order.
  std::vector<StackChange> stackChanges() const {
    const std::vector<Stack>& oldStacks = old_.subject.program.stacks;
    const std::vector<Stack>& newStacks = new_.subject.program.stacks;
    llvm::StringMap<std::vector<size_t>> unpaired;
    for (size_t i = oldStacks.size(); i-- > 0;)
      unpaired[lastingName(oldStacks[i].name)].push_back(i);
    std::vector<bool> paired(oldStacks.size());
    std::vector<StackChange> changes;
    for (size_t i = 0; i < newStacks.size(); ++i) {
      changes.push_back({.name = newStacks[i].name, .after = new_.side(i)});
      std::vector<size_t>& candidates = unpaired[lastingName(newStacks[i].name)];
      if (candidates.empty()) continue;
      explain(changes.back(), candidates.back(), i);
      paired[candidates.back()] = true;
      candidates.pop_back();
    }
    for (size_t i = 0; i < oldStacks.size(); ++i) {
      if (!paired[i]) changes.push_back({.name = oldStacks[i].name, .before = old_.side(i)});
    }
    return changes;
  }

  void explain(StackChange& change, size_t oldStack, size_t newStack) const {
    const StackResult& before = old_.subject.result.stacks[oldStack];
    const StackResult& after = new_.subject.result.stacks[newStack];
    change.before = old_.side(oldStack);
    if (before.known != after.known)
      change.contributions = contributions(before.chain, after.chain);
    std::set<CauseKey> seen;
    for (const uint32_t i : after.causes) {
      const Cause& cause = new_.subject.result.causes[i];
      const CauseKey key = new_.keyOf(cause);
      // The old stack's own list may have been cut short, so the whole program's stands in for it.
      if ((!before.bounded && oldCauses_.contains(key)) || !seen.insert(key).second) continue;
      change.newCauses.push_back(new_.subject.causeSentence(cause));
    }
  }

  std::vector<Contribution> contributions(const Chain& before, const Chain& after) const {
    llvm::MapVector<llvm::StringRef, Contribution> byKey;
    for (const Step& step : before) {
      Contribution& part =
          byKey.insert({old_.keyOf(step), {old_.nameOf(step), Contribution::Left}}).first->second;
      part.before = addBytes(part.before, step.bytes);
    }
    const Step* caller = nullptr;
    for (const Step& step : after) {
      Contribution& part =
          byKey.insert({new_.keyOf(step), {"", Contribution::Joined}}).first->second;
      part.name = new_.nameOf(step);
      part.after = addBytes(part.after, step.bytes);
      if (part.reason == Contribution::Left) part.reason = Contribution::Resized;
      if (part.reason == Contribution::Joined && caller != nullptr && isNewCall(*caller, step)) {
        part.reason = Contribution::NewCall;
        part.caller = new_.nameOf(*caller);
      }
      caller = &step;
    }
    std::vector<Contribution> parts;
    for (auto& [key, part] : byKey) {
      if (part.growth() != 0 || part.reason == Contribution::NewCall) parts.push_back(part);
    }
    std::ranges::stable_sort(parts, std::greater(), &Contribution::growth);
    return parts;
  }

  // What a new function calls is no news.
  bool isNewCall(const Step& caller, const Step& callee) const {
    const llvm::StringRef from = new_.keyOf(caller);
    const llvm::StringRef to = new_.keyOf(callee);
    return !old_.clones(from).empty() && new_.calls(from, to) && !old_.calls(from, to);
  }

  std::vector<FrameChange> frameChanges() const {
    std::vector<FrameChange> changes;
    const std::vector<Function>& functions = new_.subject.program.functions;
    for (FunctionId id = 0; id < functions.size(); ++id) {
      const llvm::StringRef key = new_.keyOf(id);
      if (new_.clones(key).front() != id || old_.clones(key).empty()) continue;
      const std::optional<Bytes> before = old_.largestFrame(key);
      const std::optional<Bytes> after = new_.largestFrame(key);
      if (before != after) changes.push_back({functions[id].name, before, after});
    }
    return changes;
  }

  Version old_;
  Version new_;
  std::set<CauseKey> oldCauses_;
};

}  // namespace

Bytes StackChange::growth() const {
  return before && after ? addBytes(after->known, -before->known) : 0;
}

bool StackChange::exceeds(Bytes mostGrowth) const {
  const bool lostBound = before && after && before->bounded && !after->bounded;
  return growth() > mostGrowth || lostBound || !newCauses.empty();
}

Comparison compare(const Subject& before, const Subject& after) {
  return Comparer(before, after, sharedNames(before.program, after.program)).run();
}

}  // namespace stackcheck
