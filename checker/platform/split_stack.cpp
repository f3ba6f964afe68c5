// libgcc leaves some room below a split stack's guard, and whatever runs with no check must fit
// there. Where a function calls into an object that isn't split, gold and lld make it ask for more.
#include "checker/platform/split_stack.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>
#include <map>
#include <ranges>
#include <set>

#include "checker/platform/call_graph.h"
#include "checker/platform/split_prologue.h"

namespace stackcheck {
namespace {

constexpr Bytes kSmallFrame = 256;
// lld's default. gold's is 1 MiB.
constexpr Bytes kLinkerExtra = 16 << 10;
constexpr std::string_view kLibgccMessage = "unable to allocate additional stack space";

// The least that any libgcc leaves below the guard.
constexpr Bytes kLeastRoom64 = 1536;
constexpr Bytes kLeastRoom32 = 1024;

class SplitStack : public Platform {
 public:
  explicit SplitStack(const Image& image)
      : image_(image),
        code_(image),
        room_(image.target.machine == Machine::I386 ? kLeastRoom32 : kLeastRoom64) {}

  void refine(const Evidence&, Program& program) override {
    findSplitting(program);
    if (splitting_.empty()) return;
    program.traits.emplace_back("split stacks");
    program.assume("__morestack fits in the room that it leaves below the guard.");
    std::map<FunctionId, Bytes> extras;
    forEachUncheckedCallee(program, [&](FunctionId callee, Bytes extra) {
      Bytes& least = extras.try_emplace(callee, extra).first->second;
      least = std::min(least, extra);
    });
    for (const auto& [callee, extra] : extras) {
      addStack(program, program.functions[callee].name, callee, extra);
      covered_.insert(callee);
    }
    const auto hidesCalls = [&](const auto& caller) {
      return !hiddenCalls(program, caller.first).empty();
    };
    if (extras.empty() || llvm::any_of(splitting_, hidesCalls)) {
      rest_ = program.stacks.size();
      addStack(program, extras.empty() ? "unchecked calls" : "other unchecked calls", kNoFunction,
               0);
    }
  }

  // Rules may have given targets to calls that had none.
  void addLayers(const Evidence&, const Statements&, Program& program) override {
    if (!rest_) return;
    Stack& stack = program.stacks[*rest_];
    Layer& layer = stack.layers.emplace_back();
    forEachUncheckedCallee(program, [&](FunctionId callee, Bytes) {
      if (covered_.insert(callee).second) layer.additions.push_back({callee});
    });
    for (const auto& [caller, extra] : splitting_) {
      llvm::append_range(stack.causes, hiddenCalls(program, caller));
    }
  }

 private:
  static bool isRuntime(const Function& function) {
    return function.name.starts_with("__morestack") || function.name.starts_with("__splitstack_");
  }

  // Code outside the input, or its PLT entry.
  static bool isImport(const Program& program, const Function& function) {
    return function.external ||
           (function.frame == 0 && function.causes.empty() && function.calls.size() == 1 &&
            !function.calls[0].indirect() && program.functions[function.calls[0].target].external);
  }

  // The room that the function's prologue asks for beyond its own frame, if it is one that splits.
  // In a stripped program, __morestack_non_split is the callee that reads the guard at once.
  std::optional<Bytes> extraRoom(const Function& function, const Function& callee) {
    if (hasName(callee, "__morestack_non_split") ||
        (stripped_ && code_.comparesWithGuard(callee.address) &&
         !code_.slowPathOf(callee.address))) {
      return kLinkerExtra;
    }
    if (!code_.comparesWithGuard(function.address)) return std::nullopt;
    return 0;
  }

  void findSplitting(Program& program) {
    for (const auto& [id, function] : llvm::enumerate(program.functions)) {
      const std::optional<SlowPath> slow = code_.slowPathOf(function.address);
      const FunctionId calleeId = slow ? program.functionAt(slow->callee) : kNoFunction;
      if (calleeId == kNoFunction) continue;
      const Function& callee = program.functions[calleeId];
      const std::optional<Bytes> extra = extraRoom(function, callee);
      if (!extra) continue;
      function.checkCost = slow->pushed;
      splitting_.emplace_back(id, *extra);
      runtime_.insert(calleeId);
      // The slow path breaks the calling convention, so what the analysis made of it is dropped.
      const auto onSlowPath = [&](const auto& item) {
        return item.address == slow->ret || item.address - callee.address < callee.size;
      };
      std::erase_if(function.calls, onSlowPath);
      std::erase_if(function.causes, onSlowPath);
    }
    if (const FunctionId id = functionNamed(program, "__morestack"); id != kNoFunction) {
      runtime_.insert(id);
    }
    for (const FunctionId id : runtime_) {
      room_ = code_.roomLeftBy(program.functions[id].address).value_or(room_);
    }
  }

  // Each function with no check that one with a check calls, and the room that a linker added.
  void forEachUncheckedCallee(Program& program,
                              const std::function<void(FunctionId, Bytes)>& visit) {
    const auto reach = [&](FunctionId id, Bytes extra) {
      const Function& callee = program.functions[id];
      if (callee.checkCost || isRuntime(callee) || runtime_.contains(id)) return;
      if (extra == 0 || !isImport(program, callee)) return visit(id, extra);
      program.assume("Calls into shared libraries fit in the room that the linker adds for them.");
    };
    std::vector<bool> setSeen(program.targetSets.size());
    for (const auto& [caller, extra] : splitting_) {
      for (const CallSite& call : program.functions[caller].calls) {
        if (!call.indirect()) reach(call.target, extra);
        if (call.targets == kNoTargetSet || setSeen[call.targets]) continue;
        setSeen[call.targets] = true;
        for (const FunctionId target : program.targetSets[call.targets].functions) reach(target, 0);
      }
    }
    if (image_.kind == ImageKind::Executable) return;
    // Split code elsewhere may call whatever a library exports.
    for (const auto& [id, function] : llvm::enumerate(program.functions)) {
      if (function.exported && !function.external) reach(id, 0);
    }
  }

  // The causes in a function that splits which may hide a call.
  static std::vector<Cause> hiddenCalls(const Program& program, FunctionId id) {
    return program.functions[id].causes |
           std::views::filter([](const Cause& cause) { return cause.kind != CauseKind::Dynamic; }) |
           std::ranges::to<std::vector>();
  }

  void addStack(Program& program, const std::string& name, FunctionId entry, Bytes extra) const {
    std::string source = "the " + std::to_string(room_) + " bytes below the guard";
    if (extra != 0) source += " and " + std::to_string(extra) + " that the linker adds";
    source += ", less " + std::to_string(kSmallFrame) + " for the caller";
    program.stacks.push_back({name, entry, room_ + extra - kSmallFrame, source});
  }

  const Image& image_;
  SplitPrologueReader code_;
  Bytes room_;
  bool stripped_ = image_.symbolNamed("__morestack") == nullptr;
  // With the room that a linker added for its callees.
  std::vector<std::pair<FunctionId, Bytes>> splitting_;
  std::set<FunctionId> runtime_;
  std::set<FunctionId> covered_;
  // The stack of whatever has none of its own.
  std::optional<size_t> rest_;
};

bool holdsLibgccMessage(const Image& image) {
  const Section* data = image.sectionNamed(".rodata");
  return data != nullptr && memmem(data->bytes.data(), data->bytes.size(), kLibgccMessage.data(),
                                   kLibgccMessage.size()) != nullptr;
}

}  // namespace

std::unique_ptr<Platform> recogniseSplitStack(const Image& image) {
  if (image.target.machine != Machine::X86_64 && image.target.machine != Machine::I386)
    return nullptr;
  const bool split = image.symbolNamed("__morestack") != nullptr ||
                     (image.kind == ImageKind::Executable && holdsLibgccMessage(image));
  return split ? std::make_unique<SplitStack>(image) : nullptr;
}

}  // namespace stackcheck
