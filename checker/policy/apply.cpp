#include "checker/policy/apply.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <map>
#include <set>

#include "checker/isa/abi.h"
#include "checker/policy/expression.h"
#include "checker/support/error.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using Functions = std::vector<FunctionId>;
// A function and an index into its calls.
using Site = std::pair<FunctionId, size_t>;

std::string placeOf(const Rule& rule, uint32_t line) {
  return rule.file + ":" + std::to_string(line);
}

[[noreturn]] void fail(const Rule& rule, const Term& term, std::string cause) {
  if (term.line != rule.line) cause += " (in the rule at line " + std::to_string(rule.line) + ")";
  throw InputError(placeOf(rule, term.line), cause);
}

std::string join(const std::vector<Term>& terms, std::string_view separator) {
  std::string text;
  for (const Term& term : terms) text.append(text.empty() ? "" : separator).append(term.text);
  return text;
}

// Where two rules state the same thing, the one that is safer to believe wins.
class Applier {
 public:
  Applier(const Image& image, const LineMap& lines, const FunctionNames& names, Program& program)
      : image_(image), lines_(lines), names_(names), program_(program) {}

  Statements apply(const Policy& policy) {
    for (const auto& rule : policy.indirects) apply(rule);
    setTargets();
    for (const auto& rule : policy.functions) apply(rule);
    setCosts();
    for (const auto& rule : policy.recursions) apply(rule);
    for (const auto& rule : policy.nevers) apply(rule);
    for (const auto& rule : policy.stacks) dropCreations(rule);
    for (const auto& rule : policy.stacks) apply(rule);
    if (policy.interrupts) apply(*policy.interrupts);
    return std::move(statements_);
  }

 private:
  void assume(const Rule& rule, const std::string& statement) {
    const std::string source = rule.origin == Rule::Library ? rule.file : placeOf(rule, rule.line);
    program_.assumptions.push_back(source + ": " + statement +
                                   (rule.reason.empty() ? "" : " (" + rule.reason + ")"));
  }

  FunctionNames::Match lookUp(const Rule& rule, const Term& name) const {
    try {
      return rule.origin == Rule::Marker ? names_.findFrom(rule.unit, name.text)
                                         : names_.find(name.text);
    } catch (const InputError& error) {
      fail(rule, name, error.what());
    }
  }

  // The linker may discard a marker's function, and the compiler may inline it.
  void reportNoMatch(const Rule& rule, const Term& term, const std::string& cause) {
    if (rule.origin == Rule::Marker) {
      program_.notes.push_back(placeOf(rule, rule.line) + ": " + cause + " for this marker.");
    } else if (!rule.optional) {
      fail(rule, term, cause);
    }
  }

  Functions find(const Rule& rule, const Term& name) {
    FunctionNames::Match match = lookUp(rule, name);
    if (match.functions.empty() && rule.origin == Rule::Marker) {
      reportNoMatch(rule, name, "the program has no function " + name.text);
    } else if (match.functions.empty() && !rule.optional) {
      fail(rule, name, names_.complaint(name.text, match));
    }
    if (match.ambiguous && rule.origin != Rule::Library) {
      fail(rule, name, names_.complaint(name.text, match));
    }
    return std::move(match.functions);
  }

  Functions find(const Rule& rule, const std::vector<Term>& names) {
    std::set<FunctionId> all;
    for (const Term& name : names) {
      for (const FunctionId id : find(rule, name)) all.insert(id);
    }
    return {all.begin(), all.end()};
  }

  Bytes number(const Rule& rule, const Term& term) const {
    try {
      return evaluate(term.text, image_);
    } catch (const InputError& error) {
      fail(rule, term, error.what());
    }
  }

  Bytes count(const Rule& rule, const Term& term) const {
    const Bytes value = number(rule, term);
    if (value == 0) fail(rule, term, "the count must be at least 1");
    return value;
  }

  // By address. Code that several functions share has a site in each.
  const std::multimap<Address, Site>& indirectSites() {
    if (!indirectSites_) {
      indirectSites_.emplace();
      for (FunctionId id = 0; id < program_.functions.size(); ++id) {
        for (const Site& site : sitesIn({id})) indirectSites_->emplace(callAt(site).address, site);
      }
    }
    return *indirectSites_;
  }

  CallSite& callAt(Site site) { return program_.functions[site.first].calls[site.second]; }

  std::vector<Site> sitesIn(const Functions& functions) const {
    std::vector<Site> sites;
    for (const FunctionId id : functions) {
      for (const auto& [index, call] : llvm::enumerate(program_.functions[id].calls)) {
        if (call.indirect()) sites.emplace_back(id, index);
      }
    }
    return sites;
  }

  std::vector<Site> sitesInlinedFrom(const std::string& name) {
    if (!inlinedSites_) {
      inlinedSites_.emplace();
      for (const auto& [address, site] : indirectSites()) {
        const std::vector<SourceLocation> frames = lines_.inlinedAt(address);
        if (frames.size() > 1) (*inlinedSites_)[qualifiedName(frames[0].function)].push_back(site);
      }
    }
    return (*inlinedSites_)[name];
  }

  std::vector<Site> sitesAt(const Rule& rule, const Term& at) {
    std::vector<AddressRange> ranges;
    const auto [file, digits] = llvm::StringRef(at.text).rsplit(':');
    if (const auto address = parseAddress(at.text)) {
      ranges = {{*address, *address + 1}};
    } else if (uint32_t line = 0; !digits.getAsInteger(10, line)) {
      ranges = lines_.rangesOf(file, line);
    } else {
      fail(rule, at, "at must be \"file:line\" or an address");
    }
    std::vector<Site> sites;
    std::set<std::string> files;
    for (const AddressRange& range : ranges) {
      for (auto site = indirectSites().lower_bound(range.begin);
           site != indirectSites().end() && site->first < range.end; ++site) {
        sites.push_back(site->second);
        files.insert(lines_.locate(site->first).file);
      }
    }
    if (files.size() > 1) fail(rule, at, "\"" + at.text + "\" is ambiguous; give more of the path");
    return sites;
  }

  std::vector<Site> sitesOf(const IndirectRule& rule) {
    if (!rule.in) return sitesAt(rule, *rule.at);
    if (rule.origin != Rule::Library && !rule.at && lookUp(rule, *rule.in).functions.empty()) {
      if (auto sites = sitesInlinedFrom(rule.in->text); !sites.empty()) return sites;
    }
    const Functions callers = find(rule, *rule.in);
    if (!rule.at) return sitesIn(callers);
    std::vector<Site> sites = sitesAt(rule, *rule.at);
    std::erase_if(sites, [&](Site site) { return !llvm::binary_search(callers, site.first); });
    return sites;
  }

  void apply(const IndirectRule& rule) {
    const Term& where = rule.at ? *rule.at : *rule.in;
    const std::string place = (rule.at ? "at " : "in ") + where.text;
    const std::vector<Site> sites = sitesOf(rule);
    if (sites.empty()) return reportNoMatch(rule, where, "there is no indirect call " + place);
    if (!rule.targets) return;
    const Functions targets = find(rule, *rule.targets);
    for (const Site& site : sites) targetLists_[site].push_back(lists_.size());
    lists_.push_back(targets);
    assume(rule, "indirect calls " + place + " reach " +
                     (rule.targets->empty() ? "nothing" : "only " + join(*rule.targets, ", ")));
  }

  // Sites that the same rules name share one set.
  void setTargets() {
    std::map<std::vector<size_t>, TargetSetId> sets;
    std::map<FunctionId, std::set<Address>> settled;
    for (const auto& [site, lists] : targetLists_) {
      const auto [set, added] = sets.emplace(lists, program_.targetSets.size());
      if (added) {
        std::set<FunctionId> all;
        for (const size_t list : lists) all.insert(lists_[list].begin(), lists_[list].end());
        program_.targetSets.push_back({{all.begin(), all.end()}, Method::Policy});
      }
      callAt(site).targets = set->second;
      settled[site.first].insert(callAt(site).address);
    }
    for (const auto& entry : settled) {
      std::erase_if(program_.functions[entry.first].causes, [&](const Cause& cause) {
        return cause.kind == CauseKind::Indirect && entry.second.contains(cause.address);
      });
    }
  }

  void apply(const FunctionRule& rule) {
    const Functions functions = find(rule, rule.name);
    if (functions.empty()) return;
    const auto state = [&](const Term& term, std::map<FunctionId, Bytes>& stated,
                           const char* what) {
      const Bytes bytes = number(rule, term);
      for (const FunctionId id : functions) stated[id] = std::max(stated[id], bytes);
      assume(rule, rule.name.text + what + counted(bytes, "byte"));
    };
    if (rule.dynamic) state(*rule.dynamic, dynamics_, " allocates at most ");
    if (rule.bound) state(*rule.bound, bounds_, " and its callees use at most ");
    if (rule.checksStack) assume(rule, rule.name.text + " checks the stack");
    if (rule.switchesStack) assume(rule, rule.name.text + " goes on with another stack");
    for (const FunctionId id : functions) {
      Function& function = program_.functions[id];
      if (rule.checksStack) function.checkCost = abiOf(image_.target).callPush();
      if (rule.switchesStack) settle(function, CauseKind::StackSwitch);
    }
  }

  void setCosts() {
    for (const auto& [id, bytes] : dynamics_) {
      Function& function = program_.functions[id];
      if (!settle(function, CauseKind::Dynamic)) continue;
      function.frame = addBytes(function.frame, bytes);
      for (CallSite& call : function.calls) {
        if (!call.tail) call.depth = addBytes(call.depth, bytes);
      }
    }
    const bool hasFloatingPoint =
        !bounds_.empty() &&
        llvm::any_of(program_.functions, std::mem_fn(&Function::usesFloatingPoint));
    for (const auto& [id, bytes] : bounds_) {
      Function& function = program_.functions[id];
      function.frame = bytes;
      function.calls.clear();
      function.causes.clear();
      // Nothing says what its callees do any more.
      function.usesFloatingPoint = hasFloatingPoint;
      if (function.checkCost) function.checkCost = bytes;
    }
  }

  void apply(const RecursionRule& rule) {
    const Functions functions = find(rule, rule.function);
    if (functions.empty() || !rule.depth) return;
    const int64_t depth = count(rule, *rule.depth);
    for (const FunctionId id : functions) {
      int64_t& stated = program_.functions[id].recursionDepth;
      stated = std::max(stated, depth);
    }
    assume(rule, rule.function.text + " is active at most " + counted(depth, "time") + " at once");
  }

  // A library's rule for a chain that this build doesn't have is no assumption worth listing.
  bool mayHappen(const NeverChain& chain) const {
    const auto lacksCall = [&](const Functions& callers, const Functions& callees) {
      const auto reaches = [&](const CallSite& call) {
        if (call.targets == kNoTargetSet) return llvm::binary_search(callees, call.target);
        return llvm::any_of(callees, [&](FunctionId callee) {
          return llvm::binary_search(program_.targetSets[call.targets].functions, callee);
        });
      };
      return llvm::none_of(callers, [&](FunctionId id) {
        return llvm::any_of(program_.functions[id].calls, reaches);
      });
    };
    return std::ranges::adjacent_find(chain, lacksCall) == chain.end();
  }

  void apply(const NeverRule& rule) {
    NeverChain chain;
    for (const Term& name : rule.chain) chain.push_back(find(rule, name));
    if (chain.empty() || llvm::any_of(chain, std::mem_fn(&Functions::empty))) return;
    if (rule.origin == Rule::Library && !mayHappen(chain)) return;
    program_.neverChains.push_back(std::move(chain));
    assume(rule, "the chain " + join(rule.chain, " > ") + " never happens");
  }

  static bool answered(const StackRule& rule) { return rule.entry.text != kUnanswered; }

  void dropCreations(const StackRule& rule) {
    if (!rule.createdIn) return;
    const Functions creators = find(rule, *rule.createdIn);
    if (!answered(rule) || !rule.limit || creators.empty()) return;
    std::erase_if(program_.stacks, [&](const Stack& stack) {
      return stack.entry == kNoFunction && !stack.causes.empty() &&
             llvm::binary_search(creators, stack.causes.front().function);
    });
    assume(rule, "rules name every task that " + rule.createdIn->text + " creates");
  }

  void apply(const StackRule& rule) {
    if (!answered(rule)) return;
    std::vector<size_t> stacks = stacksNamed(program_, rule.entry.text);
    if (stacks.empty() || (stacks.size() > 1 && lookUp(rule, rule.entry).ambiguous)) {
      stacks = stacksStartingIn(program_, find(rule, rule.entry));
    }
    for (const size_t index : stacks) {
      Stack& stack = program_.stacks[index];
      if (!rule.name.empty()) stack.name = rule.name;
      if (rule.limit) {
        const Bytes limit = number(rule, *rule.limit);
        if (limited_.insert(index).second || limit < stack.limit) {
          stateLimit(stack, limit, placeOf(rule, rule.line));
        }
      }
      Statements::Thread thread{.stack = index, .interrupts = rule.interrupts};
      if (rule.context) thread.context = number(rule, *rule.context);
      statements_.threads.push_back(thread);
    }
  }

  void apply(const InterruptRule& rule) {
    for (const std::vector<Term>& level : rule.levels) {
      for (const auto& [index, name] : llvm::enumerate(level)) {
        if (index == 0) statements_.levels.emplace_back();
        Statements::Level& stated = statements_.levels.back();
        llvm::append_range(stated.handlers, find(rule, name));
        if (!rule.optional) stated.place = placeOf(rule, name.line);
      }
      if (level.size() > 1) assume(rule, join(level, ", ") + " don't preempt each other");
    }
    if (rule.handlers) {
      for (const FunctionId id : find(rule, *rule.handlers)) statements_.handlers.push_back({id});
      statements_.handlersComplete = true;
      assume(rule, "the handlers installed at run time are [" + join(*rule.handlers, ", ") + "]");
    }
    if (rule.nesting) {
      statements_.nesting = count(rule, *rule.nesting);
      assume(rule, "interrupts nest at most " + std::to_string(*statements_.nesting) + " deep");
    }
  }

  const Image& image_;
  const LineMap& lines_;
  const FunctionNames& names_;
  Program& program_;
  Statements statements_;
  std::optional<std::multimap<Address, Site>> indirectSites_;
  std::optional<std::map<std::string, std::vector<Site>>> inlinedSites_;
  // Each site's indexes into `lists_`.
  std::map<Site, std::vector<size_t>> targetLists_;
  std::vector<Functions> lists_;
  std::map<FunctionId, Bytes> dynamics_;
  std::map<FunctionId, Bytes> bounds_;
  std::set<size_t> limited_;
};

}  // namespace

Statements applyPolicy(const Policy& policy, const Image& image, const LineMap& lines,
                       const FunctionNames& names, Program& program) {
  return Applier(image, lines, names, program).apply(policy);
}

std::vector<size_t> stacksNamed(const Program& program, std::string_view name) {
  std::vector<size_t> found;
  for (const auto& [index, stack] : llvm::enumerate(program.stacks)) {
    if (stack.name == name || (name == "main" && stack.name == kMainStackName)) {
      found.push_back(index);
    }
  }
  return found;
}

std::vector<size_t> stacksStartingIn(Program& program, const std::vector<FunctionId>& sorted) {
  std::vector<size_t> found;
  std::set<FunctionId> started;
  for (const auto& [index, stack] : llvm::enumerate(program.stacks)) {
    if (!llvm::binary_search(sorted, stack.entry)) continue;
    found.push_back(index);
    started.insert(stack.entry);
  }
  for (const FunctionId id : sorted) {
    const Function& function = program.functions[id];
    if (started.contains(id) || (function.fragment && sorted.size() > 1)) continue;
    found.push_back(program.stacks.size());
    program.stacks.push_back({.name = function.name, .entry = id});
  }
  return found;
}

bool settle(Function& function, CauseKind kind) {
  return std::erase_if(function.causes, [&](const Cause& cause) { return cause.kind == kind; }) > 0;
}

void stateLimit(Stack& stack, Bytes limit, std::string source) {
  stack.limit = limit;
  stack.limitSource = std::move(source);
  if (stack.entry != kNoFunction) stack.causes.clear();
}

}  // namespace stackcheck
