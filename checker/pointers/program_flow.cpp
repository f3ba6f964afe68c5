#include "checker/pointers/program_flow.h"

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
    if (open && program.functions[id].exported) callees_[id].strangers = Pointee::Outside;
  }
  for (const PointerHints::Spawner& spawner : hints.spawners)
    callees_[spawner.function].spawner = &spawner;
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    if (isReplacedByModel(id)) continue;
    addStores(id);
    addCalls(id);
  }
}

bool ProgramFlow::solve() {
  constexpr size_t kBaseSteps = 4'000'000;
  constexpr size_t kStepsPerValue = 200;
  size_t budget = kBaseSteps;
  for (const Body& body : bodies_) budget += kStepsPerValue * body.trace.definitions.size();
  if (!graph_.solve(budget)) return false;
  readUnreadTables();
  if (!graph_.solve(budget)) return false;
  admitUnseenCallers();
  return graph_.solve(budget);
}

// A function whose address is taken, yet that no call reaches, is called by hardware or from
// outside.
void ProgramFlow::admitUnseenCallers() {
  std::vector<bool> calledByPointer(program_.functions.size());
  for (const Call& call : calls_) {
    if (call.caller != kNoFunction && bodies_[call.caller].trace.calls[call.index].callee) continue;
    for (const Binding binding : call.callees) {
      if (binding.callee < calledByPointer.size() && !binding.blurred)
        calledByPointer[binding.callee] = true;
    }
  }

  for (const FunctionId entry : hints_.entries) {
    if (callees_[entry].callers.empty() && program_.functions[entry].name != "main")
      admitStrangers(entry, Pointee::Outside);
  }
  for (FunctionId id = 0; id < program_.functions.size(); ++id) {
    const Function& function = program_.functions[id];
    // What a vector table names takes no arguments.
    if (!function.addressTaken || calledByPointer[id] || code_.routineAt(function.address)->vector)
      continue;
    if (callees_[id].callers.empty()) admitStrangers(id, Pointee::Unknown);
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
