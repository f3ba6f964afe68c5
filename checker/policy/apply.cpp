#include "checker/policy/apply.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

#include "checker/isa/abi.h"
#include "checker/policy/indirect_rules.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

// Where two rules state the same thing, the one that is safer to believe wins.
class Applier : RuleReader {
 public:
  explicit Applier(const RuleReader& reader) : RuleReader(reader) {}

  Statements apply(const Policy& policy) {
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

  Statements statements_;
  std::map<FunctionId, Bytes> dynamics_;
  std::map<FunctionId, Bytes> bounds_;
  std::set<size_t> limited_;
};

}  // namespace

Statements applyPolicy(const Policy& policy, const Image& image, const LineMap& lines,
                       const FunctionNames& names, Program& program) {
  const RuleReader reader(image, names, program);
  applyIndirectRules(policy.indirects, reader, lines);
  return Applier(reader).apply(policy);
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
