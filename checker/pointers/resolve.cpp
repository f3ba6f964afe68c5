#include "checker/pointers/resolve.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <algorithm>

#include "checker/pointers/vague_calls.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

// Flow is followed in traces that are all in memory at once.
constexpr uint64_t kMostCodeBytes = 4 << 20;
// Where code outside the input can change any pointer that it is given, little comes of following
// them.
constexpr uint64_t kMostOpenCodeBytes = 256 << 10;

constexpr const char* kFromOutside = "calls through a pointer that comes from outside the input";

// What one call instruction can reach.
struct Reach {
  // Among the flow's sites, one for each state in which the instruction runs.
  std::vector<size_t> sites;
  Method method = Method::Table;
  // Why the targets aren't all known.
  const char* problem = nullptr;
};

// Calls whose nodes hold the same things share one set, which is worked out once.
struct SetKey {
  Method method = Method::Table;
  std::vector<FunctionId> functions;
  std::vector<NodeId> bundles;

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
    if (codeBytes(code_.image()) <= (open_ || hasImports_ ? kMostOpenCodeBytes : kMostCodeBytes)) {
      flow_.emplace(code_, program_, types_, hints_, open_);
      vague_.emplace(code_, program_, types_, *flow_);
    }
    if (flow_ && flow_->solve([&] { return vague_->bindMore(); })) resolveByFlow();
    if (!open_ && !hasImports_) resolveByAddressTaken();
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
    for (const auto& [index, site] : llvm::enumerate(flow_->sites())) {
      const Body& body = flow_->bodies()[site.function];
      const JumpTargets& table = body.tables[site.call];
      const Function& function = program_.functions[site.function];
      Reach& reach = reaches[site.function][body.trace.calls[site.call].at];
      reach.sites.push_back(index);
      followed_.emplace(site.function, body.trace.calls[site.call].at);
      if (table.pointer) reach.method = std::max(reach.method, Method::Flow);
      const bool unexplained =
          table.scrambled && !flow_->graph().drawsOnPool(site.targets) &&
          std::ranges::none_of(flow_->graph().locationsOf(site.targets), isCallable);
      if (table.unknown || table.sum || unexplained)
        reach.problem = "calls an address that it computes";
      // Nothing flows into a function that nothing calls.
      const bool dead = !called[site.function] && !function.addressTaken && !isEntry(site.function);
      if (dead && flow_->graph().locationsOf(site.targets).empty()) widen(reach);
    }
    for (auto& [function, sites] : reaches) settle(function, sites);
    program_.assume("A pointer stays within the variable or heap block that it was made from.");
    if (vague_->usedPool())
      program_.assume(
          "Where copies mix up fields, a number is an address outside the input only if it was "
          "stored as a pointer.");
  }

  // For the calls that the flow has said nothing of.
  void resolveByAddressTaken() {
    for (FunctionId id = 0; id < program_.functions.size(); ++id) {
      std::map<Address, Reach> sites;
      for (const CallSite& call : program_.functions[id].calls) {
        if (call.indirect() && call.targets == kNoTargetSet &&
            !followed_.contains({id, call.address}))
          widen(sites[call.address]);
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
    if (decoded) return widen(reach);
    if (target.kind != Pointee::Outside &&
        (target.kind != Pointee::Fixed || objects.isDevice(target.id)))
      return;
    const std::optional<Address> fixed =
        target.kind == Pointee::Fixed ? objects.fixedAddress(target.id) : std::nullopt;
    if (!fixed) {
      reach.problem = kFromOutside;
    } else if (const FunctionId id = program_.functionAt(code_.withoutMode(*fixed));
               id != kNoFunction) {
      key.functions.push_back(id);
    } else if (objects.fixedCode(target.id)) {
      missing_.push_back(*fixed);
    }
  }

  // What a device gives isn't followed through memory, but it may be all that a pointer is made of.
  bool readsDevice(NodeId site) {
    constexpr size_t kMostNodes = 4096;
    const FlowGraph& graph = flow_->graph();
    llvm::SetVector<NodeId> nodes;
    nodes.insert(site);
    for (size_t next = 0; next < std::min(nodes.size(), kMostNodes); ++next) {
      if (std::ranges::any_of(graph.locationsOf(nodes[next]), [](const Location& each) {
            return each.kind == Pointee::Device && each.id == kFromFixed;
          }))
        return true;
      graph.forEachSource(nodes[next], [&](NodeId source, bool) { nodes.insert(source); });
    }
    return false;
  }

  void addSite(size_t index, Reach& reach, SetKey& key) {
    const FlowGraph& graph = flow_->graph();
    const NodeId node = flow_->sites()[index].targets;
    const bool pooled = graph.drawsOnPool(node);
    const bool callable = std::ranges::any_of(graph.locationsOf(node), isCallable);
    for (const Location& target : graph.locationsOf(node)) {
      if (isCallable(target) && (target.loose || !pooled))
        (target.kind == Pointee::Bundle ? key.bundles : key.functions).push_back(target.id);
      const bool number =
          ((target.kind == Pointee::Outside && target.id == kLikelyNumber) ||
           (target.kind == Pointee::Fixed && !flow_->objects().fixedAddress(target.id))) &&
          callable;
      if (isWhole(target) || (target.form == Form::Blurred && !pooled && !number))
        addStranger(target, reach, key);
      if (target.kind == Pointee::Unknown && (open_ || hasImports_)) widen(reach);
    }
    const VagueCalls::Extra& extra = vague_->of(index);
    llvm::append_range(key.bundles, extra.groups);
    if (extra.method == Method::AddressTaken) widen(reach);
    if (extra.method == Method::Type) key.method = Method::Type;
    const bool openPool =
        (open_ || hasImports_) &&
        std::ranges::any_of(graph.locationsOf(graph.pool()), std::not_fn(isCallable));
    if (extra.foreign || (pooled && openPool) ||
        (!pooled && !callable && extra.groups.empty() && readsDevice(node)))
      reach.problem = kFromOutside;
  }

  SetKey keyOf(Reach& reach) {
    SetKey key{std::min(reach.method, Method::Flow)};
    for (const size_t index : reach.sites) addSite(index, reach, key);
    if (reach.method == Method::AddressTaken && reach.problem == nullptr) return {reach.method};
    sortUnique(key.functions);
    sortUnique(key.bundles);
    return key;
  }

  TargetSet makeSet(const SetKey& key) {
    TargetSet set{.functions = key.functions, .method = key.method};
    for (const NodeId bundle : key.bundles)
      llvm::append_range(set.functions, flow_->graph().functionsOf(bundle, isAny));
    if (key.method == Method::Type)
      program_.assume(
          "Where copies mix up fields, a function is loaded as a type that it has or was stored "
          "as.");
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
  std::optional<VagueCalls> vague_;
  std::map<SetKey, TargetSetId> sets_;
  std::set<std::pair<FunctionId, Address>> followed_;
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
