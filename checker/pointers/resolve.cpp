#include "checker/pointers/resolve.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "checker/pointers/type_filter.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

// Flow is followed in traces that are all in memory at once.
constexpr uint64_t kMostCodeBytes = 4 << 20;

// What one call instruction can reach.
struct Reach {
  // One for each state in which the instruction runs.
  std::vector<NodeId> nodes;
  Method method = Method::Table;
  // Why the targets aren't all known.
  const char* problem = nullptr;
};

// Calls whose nodes hold the same things share one set, which is worked out once.
struct SetKey {
  Method method = Method::Table;
  std::vector<std::tuple<Pointee, uint32_t, Form>> callable;
  std::optional<Signatures> signatures;

  auto operator<=>(const SetKey&) const = default;
};

class Resolver {
 public:
  Resolver(const CodeMap& code, const DebugTypes& types, const PointerHints& hints,
           Program& program)
      : code_(code),
        types_(types),
        hints_(hints),
        program_(program),
        open_(code.image().kind == ImageKind::SharedLibrary ||
              (code.image().kind == ImageKind::Objects && hints.entries.empty())),
        hasImports_(
            llvm::is_contained(llvm::map_range(code.image().symbols, std::mem_fn(&Symbol::kind)),
                               SymbolKind::Import)) {}

  std::vector<Address> resolve() {
    uint64_t codeBytes = 0;
    for (const Section& section : code_.image().sections)
      codeBytes += section.executable ? section.size : 0;
    if (codeBytes <= kMostCodeBytes) flow_.emplace(code_, program_, types_, hints_, open_);
    if (flow_ && flow_->solve()) {
      resolveByFlow();
    } else if (!open_ && !hasImports_) {
      resolveByAddressTaken();
    }
    return std::move(missing_);
  }

 private:
  void resolveByFlow() {
    std::vector<bool> called(program_.functions.size());
    for (const Function& function : program_.functions) {
      for (const CallSite& call : function.calls) {
        if (!call.indirect()) called[call.target] = true;
      }
    }
    std::map<FunctionId, std::map<Address, Reach>> reaches;
    for (const ProgramFlow::Site& site : flow_->sites()) {
      const Body& body = flow_->bodies()[site.function];
      const JumpTargets& table = body.tables[site.call];
      const Function& function = program_.functions[site.function];
      Reach& reach = reaches[site.function][body.trace.calls[site.call].at];
      reach.nodes.push_back(site.targets);
      if (table.pointer) reach.method = std::max(reach.method, Method::Flow);
      if (table.unknown) reach.problem = "calls an address that it computes";
      // Nothing flows into a function that nothing calls.
      const bool dead = !called[site.function] && !function.addressTaken && !isEntry(site.function);
      if (dead && flow_->graph().locationsOf(site.targets).empty()) widen(reach);
    }
    for (auto& [function, sites] : reaches) settle(function, sites);
    program_.assume("A pointer stays within the variable or heap block that it was made from.");
  }

  void resolveByAddressTaken() {
    for (FunctionId id = 0; id < program_.functions.size(); ++id) {
      std::map<Address, Reach> sites;
      for (const CallSite& call : program_.functions[id].calls) {
        if (call.indirect() && call.targets == kNoTargetSet) widen(sites[call.address]);
      }
      settle(id, sites);
    }
  }

  bool isEntry(FunctionId id) const {
    const Function& function = program_.functions[id];
    return llvm::is_contained(hints_.entries, id) || function.name == "main" ||
           function.address == code_.withoutMode(code_.image().entry.value_or(0));
  }

  void widen(Reach& reach) const {
    reach.method = Method::AddressTaken;
    if (open_ || hasImports_)
      reach.problem = "calls through a pointer that may come from outside the input";
  }

  // What isn't one of the image's own functions.
  void addStranger(const Location& target, Reach& reach, SetKey& key) {
    const Objects& objects = flow_->objects();
    // Unwind tables hold personality routines as offsets.
    const bool decoded = target.kind == Pointee::Data && objects.isMetadata(target.id);
    if (target.kind == Pointee::Unknown || target.kind == Pointee::Device || decoded)
      return widen(reach);
    if (target.kind != Pointee::Outside &&
        (target.kind != Pointee::Fixed || objects.isDevice(target.id)))
      return;
    const std::optional<Address> fixed =
        target.kind == Pointee::Fixed ? objects.fixedAddress(target.id) : std::nullopt;
    if (!fixed) {
      reach.problem = "calls through a pointer that comes from outside the input";
    } else if (const FunctionId id = program_.functionAt(code_.withoutMode(*fixed));
               id != kNoFunction) {
      key.callable.emplace_back(Pointee::Function, id, Form::Whole);
    } else if (!code_.image().target.cortexM || *fixed % 2 != 0) {
      missing_.push_back(*fixed);
    }
  }

  SetKey keyOf(Reach& reach) {
    SetKey key;
    bool pooled = false;
    for (const NodeId node : reach.nodes) {
      const std::vector<Location>& targets = flow_->graph().locationsOf(node);
      const bool fromPool = llvm::is_contained(
          llvm::map_range(targets, std::mem_fn(&Location::kind)), Pointee::Pooled);
      pooled |= fromPool;
      for (const Location& target : targets) {
        if (target.kind == Pointee::Function || target.kind == Pointee::Bundle) {
          key.callable.emplace_back(target.kind, target.id, target.form);
        } else if (target.form == Form::Whole || (target.form == Form::Blurred && !fromPool)) {
          addStranger(target, reach, key);
        }
      }
    }
    if (reach.method == Method::AddressTaken && reach.problem == nullptr) return {reach.method};
    key.method = std::min(reach.method, Method::Flow);
    sortUnique(key.callable);
    if (pooled) key.signatures = signaturesOf(reach);
    if (pooled)
      program_.assume(
          "No fixed address outside the input is called after a copy that mixes up fields.");
    return key;
  }

  std::optional<Signatures> signaturesOf(const Reach& reach) {
    if (!filter_) filter_.emplace(code_, program_, types_, *flow_);
    Signatures all;
    for (const NodeId node : reach.nodes) {
      std::optional<Signatures> signatures = filter_->signaturesAt(node);
      if (!signatures) return std::nullopt;
      all.merge(*signatures);
    }
    return all;
  }

  TargetSet makeSet(const SetKey& key) {
    TargetSet set{.method = key.method};
    std::vector<FunctionId> blurred;
    for (const auto& [kind, id, form] : key.callable) {
      const FlowGraph& graph = flow_->graph();
      const bool bundle = kind == Pointee::Bundle;
      llvm::append_range(blurred, bundle ? graph.functionsOf(id, Form::Piece) : std::vector{id});
      if (form == Form::Whole)
        llvm::append_range(set.functions, bundle ? graph.functionsOf(id, form) : std::vector{id});
    }
    sortUnique(set.functions);
    for (const FunctionId function : std::vector(blurred)) {
      if (!key.signatures || std::ranges::binary_search(set.functions, function) ||
          filter_->admits(*key.signatures, function))
        continue;
      llvm::erase(blurred, function);
      set.method = Method::Type;
      program_.assume(
          "Where copies mix up fields, a function is loaded as a type that it has or was stored "
          "as.");
    }
    llvm::append_range(set.functions, blurred);
    if (key.method == Method::AddressTaken) {
      program_.assume(
          "A pointer that can't be followed points to a function whose address is taken in the "
          "input.");
      for (FunctionId id = 0; id < program_.functions.size(); ++id) {
        const Function& function = program_.functions[id];
        if (function.addressTaken || function.name.find("personality") != std::string::npos ||
            function.name.starts_with("__aeabi_unwind_cpp_pr")) {
          set.functions.push_back(id);
        }
      }
    }
    sortUnique(set.functions);
    return set;
  }

  void settle(FunctionId id, std::map<Address, Reach>& sites) {
    Function& function = program_.functions[id];
    for (auto& [address, reach] : sites) {
      const auto [entry, added] = sets_.try_emplace(keyOf(reach), program_.targetSets.size());
      if (added) program_.targetSets.push_back(makeSet(entry->first));
      const bool none = program_.targetSets[entry->second].functions.empty();
      if (none && entry->first.method == Method::AddressTaken)
        reach.problem = "calls through a pointer, and no function's address is taken";
      for (CallSite& call :
           std::ranges::equal_range(function.calls, address, {}, &CallSite::address)) {
        if (call.indirect() && (reach.problem == nullptr || !none)) call.targets = entry->second;
      }
    }
    for (Cause& cause : function.causes) {
      const auto site = cause.kind == CauseKind::Indirect ? sites.find(cause.address) : sites.end();
      if (site != sites.end())
        cause.message = site->second.problem != nullptr ? site->second.problem : "";
    }
    std::erase_if(function.causes, [](const Cause& cause) { return cause.message.empty(); });
  }

  const CodeMap& code_;
  const DebugTypes& types_;
  const PointerHints& hints_;
  Program& program_;
  // Code outside the image may call its exported functions with anything.
  const bool open_;
  const bool hasImports_;
  std::optional<ProgramFlow> flow_;
  std::optional<TypeFilter> filter_;
  std::map<SetKey, TargetSetId> sets_;
  std::vector<Address> missing_;
};

}  // namespace

std::vector<Address> resolveIndirectCalls(const CodeMap& code, const DebugTypes& types,
                                          const PointerHints& hints, Program& program) {
  const bool needed = std::ranges::any_of(program.functions, [](const Function& function) {
    return std::ranges::count(function.causes, CauseKind::Indirect, &Cause::kind) != 0;
  });
  return needed ? Resolver(code, types, hints, program).resolve() : std::vector<Address>{};
}

}  // namespace stackcheck
