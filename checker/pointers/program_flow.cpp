#include "checker/pointers/program_flow.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace stackcheck {

ProgramFlow::ProgramFlow(const CodeMap& code, const Program& program, const DebugTypes& types,
                         const PointerHints& hints, bool open)
    : code_(code),
      abi_(code.abi()),
      program_(program),
      types_(types),
      hints_(hints),
      bodies_(readBodies(code, program.functions)),
      objects_(code, program, open),
      vtables_(code, program, types),
      graph_(objects_, abi_.wordSize,
             [this](ObjectId id) { graph_.defer([this, id] { exposeSlots(id); }); }),
      locals_(program.functions.size()),
      callees_(program.functions.size()) {
  const Location threadBlock{.id = objects_.addUnbounded()};
  threadLocals_ = graph_.addNode({threadBlock});
  // On x86 the block starts with its own address.
  graph_.storeAt(threadBlock, abi_.wordSize, [this] { return Term{threadLocals_}; });
  if (const Section* section = code.image().sectionNamed(".tdata")) {
    const NodeId initial = graph_.addNode();
    for (Address word = 0; word < section->size; word += abi_.wordSize) {
      for (const Location& each : objects_.initially(section->address + word))
        graph_.add(initial, each);
    }
    graph_.storeAt({.down = true, .id = threadBlock.id, .stride = 1}, 1,
                   [initial] { return Term{initial}; });
  }

  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    callees_[id].model = libraryModelOf(program.functions[id]);
    locals_[id].firstCall = static_cast<CallId>(calls_.size());
    for (uint32_t index = 0; index < bodies_[id].trace.calls.size(); ++index)
      calls_.push_back({id, index});
    for (const CallSite& call : program.functions[id].calls) {
      if (!call.indirect()) ++callees_[call.target].directCalls;
    }
    if (open && program.functions[id].exported) callees_[id].strangers = token(Pointee::Outside);
  }
  for (const PointerHints::Spawner& spawner : hints.spawners)
    callees_[spawner.function].spawner = &spawner;
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    if (!isReplacedByModel(id)) addStores(id);
  }
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    if (!isReplacedByModel(id)) addCalls(id);
  }
}

bool ProgramFlow::solve(llvm::function_ref<bool()> bindMore) {
  constexpr size_t kBaseSteps = 1'500'000;
  constexpr size_t kStepsPerByte = 8;
  const size_t budget = kBaseSteps + kStepsPerByte * codeBytes(code_.image());
  const auto settle = [&] {
    while (graph_.solve(budget)) {
      if (!bindMore()) return true;
    }
    return false;
  };
  if (!settle()) return false;
  readUnreadTables();
  if (!settle()) return false;
  const std::vector<FunctionId> unseen = functionsWithUnseenCallers();
  if (!unseen.empty()) graph_.evaluateStores();
  if (!settle()) return false;
  graph_.releaseForeigners();
  if (!settle()) return false;
  admitUnseenCallers(unseen);
  return settle();
}

// A function whose address is taken, yet that no call reaches, is called by hardware or from
// outside.
std::vector<FunctionId> ProgramFlow::functionsWithUnseenCallers() const {
  std::vector<bool> calledByPointer(program_.functions.size());
  for (const Call& call : calls_) {
    if (call.caller != kNoFunction && bodies_[call.caller].trace.calls[call.index].callee) continue;
    for (const Binding binding : call.callees) {
      if (binding.callee < calledByPointer.size() && !binding.blurred)
        calledByPointer[binding.callee] = true;
    }
  }

  const std::vector<FunctionId> givenAway = graph_.functionsOf(graph_.givenAway(), isWhole);
  std::vector<FunctionId> unseen;
  for (FunctionId id = 0; id < program_.functions.size(); ++id) {
    const Function& function = program_.functions[id];
    const bool named = llvm::is_contained(hints_.entries, id) && function.name != "main";
    const bool uncalled = std::ranges::all_of(callees_[id].callers, &Binding::blurred);
    // What a vector table names takes no arguments.
    const bool taken =
        function.addressTaken && !calledByPointer[id] && !code_.routineAt(function.address)->vector;
    if (std::ranges::binary_search(givenAway, id) || (named && uncalled) ||
        (taken && (named || uncalled)))
      unseen.push_back(id);
  }
  return unseen;
}

// The functions in tables that the code reads. It calls those that it needs.
std::set<FunctionId> ProgramFlow::functionsInReadTables() {
  std::set<FunctionId> functions;
  for (ObjectId id = 0; id < objects_.size(); ++id) {
    if (!graph_.isRead(id)) continue;
    for (const int32_t offset : objects_.initialWords(id)) {
      for (const Location& held :
           objects_.initially(static_cast<Address>(objects_[id].begin + offset))) {
        if (held.kind == Pointee::Function) functions.insert(held.id);
      }
    }
  }
  return functions;
}

// A task switch takes a function's arguments from the object that it takes the function from.
void ProgramFlow::admitUnseenCallers(const std::vector<FunctionId>& functions) {
  std::map<FunctionId, std::vector<Term>> holders;
  for (const FunctionId function : functions) holders[function];
  graph_.forEachStore([&](const Term& address, NodeId value) {
    for (const FunctionId function : graph_.functionsOf(value, isWhole)) {
      if (holders.contains(function)) holders[function].push_back(address);
    }
  });
  const std::set<FunctionId> inTables = functionsInReadTables();
  const std::vector<FunctionId> givenAway = graph_.functionsOf(graph_.givenAway(), isAny);
  const bool switchesTasks = std::ranges::any_of(bodies_, &Body::maySwitchTasks);
  for (const auto& [function, addresses] : holders) {
    const bool named = std::ranges::contains(hints_.entries, function);
    const NodeId arguments = graph_.addNode();
    for (const Term& address : addresses) {
      if (switchesTasks || named)
        graph_.load(address.moved({0, 1, true}), abi_.wordSize, arguments);
    }
    if ((named && addresses.empty()) || std::ranges::binary_search(givenAway, function)) {
      const bool numbers = types_.takesOnlyNumbers(program_.functions[function].address);
      graph_.add(arguments, {.kind = Pointee::Outside, .id = numbers ? kLikelyNumber : 0});
    } else if (addresses.empty() && !inTables.contains(function) &&
               vtables_.slotsOf(function) == nullptr) {
      graph_.add(arguments, {.kind = Pointee::Unknown});
    }
    admitStrangers(function, {arguments});
  }
}

// For table[c - 'a'], a compiler may index from an address well below the table. Nothing then seems
// to read the table, so it is given to the indexed addresses just before it.
void ProgramFlow::readUnreadTables() {
  constexpr uint64_t kLargestBias = 256;
  std::map<ObjectId, bool> holdsFunctions;
  const auto isUnreadTable = [&](ObjectId id) {
    const auto [known, added] = holdsFunctions.try_emplace(id);
    if (added && !graph_.isRead(id)) {
      known->second = std::ranges::count_if(objects_.initialWords(id), [&](int32_t offset) {
                        const Locations targets =
                            objects_.initially(static_cast<Address>(objects_[id].begin + offset));
                        return !targets.empty() && targets[0].kind == Pointee::Function;
                      }) > 1;
    }
    return known->second;
  };
  for (const auto& [step, node] : std::exchange(indexedNumbers_, {})) {
    const Address anchor = code_.addressOf(step.offset);
    for (const ObjectId id :
         objects_.following(anchor, kLargestBias * std::min(step.stride, 64U))) {
      if (code_.routineAt(static_cast<Address>(objects_[id].begin)) != nullptr ||
          !isUnreadTable(id))
        continue;
      const auto gap = static_cast<uint32_t>(static_cast<Address>(objects_[id].begin) - anchor);
      graph_.add(node,
                 {.id = id,
                  .offset = static_cast<int32_t>((step.stride - gap % step.stride) % step.stride),
                  .stride = step.stride});
    }
  }
}

}  // namespace stackcheck
