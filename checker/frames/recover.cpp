// Turns the findings of every routine into a Program.

#include "checker/frames/recover.h"

#include <algorithm>

#include "checker/frames/findings.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

// The name that people know best: typed, global, not weak, with the fewest underscores in front.
auto obscurity(const Symbol* symbol) {
  return std::tuple(symbol->kind == SymbolKind::Label || symbol->kind == SymbolKind::Object,
                    symbol->weak, !symbol->global, symbol->size == 0,
                    symbol->name.find_first_not_of('_'));
}

void nameFunction(std::span<const Symbol> here, Function& function) {
  std::vector<const Symbol*> symbols;
  for (const Symbol& symbol : here) {
    if (!symbol.name.empty()) symbols.push_back(&symbol);
  }
  std::ranges::stable_sort(symbols, {}, obscurity);
  for (const Symbol* symbol : symbols) {
    function.exported |= symbol->exported && symbol->kind != SymbolKind::Import;
    if (function.name.empty()) {
      function.name = symbol->name;
      function.file = symbol->file;
    } else if (symbol->name != function.name) {
      function.aliases.emplace_back(symbol->name);
    }
  }
}

class Assembler {
 public:
  Assembler(const CodeMap& code, std::vector<Findings> findings)
      : code_(code), findings_(std::move(findings)), uses_(findings_.size()) {}

  Program assemble() {
    findUses();
    for (const auto& [address, index] : code_.starts()) {
      const Use& use = uses_[index];
      const bool junk = code_.routines()[index].kind == Routine::Guess &&
                        findings_[index].confused && !use.called && !use.taken && !use.absorbed;
      if (!junk) uses_[index].id = functionCount_++;
    }
    program_.functions.reserve(functionCount_);
    for (const auto& [address, index] : code_.starts()) {
      if (uses_[index].id != kNoFunction)
        program_.functions.push_back(build(code_.routines()[index]));
    }
    for (const ResolvedFunction& resolved : code_.image().resolvedFunctions)
      addResolverChoices(resolved);
    for (Function& function : program_.functions) nameIfNameless(function);
    if (code_.hasDataAmongCode()) {
      program_.assume(
          "Bytes among the code that have no symbol and don't read as a function are data.");
    }
    return std::move(program_);
  }

 private:
  struct Use {
    bool called = false;
    bool taken = false;
    bool absorbed = false;
    bool ownerConfused = false;
    Bytes ownerFrame = 0;
    FunctionId id = kNoFunction;
  };

  Use* useAt(Address pointer) {
    const Routine* routine = code_.routineAt(pointer);
    return routine != nullptr ? &uses_[routine->index] : nullptr;
  }

  void noteTaken(const std::vector<Address>& pointers) {
    for (const Address pointer : pointers) {
      const Routine* routine = pointer != 0 ? code_.routineAt(pointer) : nullptr;
      if (routine != nullptr && (routine->entry == pointer || routine->size == 0))
        uses_[routine->index].taken = true;
    }
  }

  void findUses() {
    noteTaken(code_.storedPointers());
    for (const Findings& findings : findings_) {
      noteTaken(findings.codeConstants);
      for (const FoundCall& call : findings.calls) {
        if (call.callee) useAt(*call.callee)->called = true;
      }
      for (const Address address : findings.absorbed) {
        if (Use* use = useAt(address)) use->absorbed = true;
      }
    }
    for (const Routine& routine : code_.routines()) {
      if (isFragment(routine)) continue;
      const Findings& owner = findings_[routine.index];
      for (const Address address : owner.absorbed) {
        if (Use* use = useAt(address)) {
          use->ownerConfused |= owner.confused;
          use->ownerFrame = std::max(use->ownerFrame, owner.frame);
        }
      }
    }
  }

  bool isFragment(const Routine& routine) const {
    const Use& use = uses_[routine.index];
    const Findings& findings = findings_[routine.index];
    return use.absorbed && !use.called &&
           (!findings.interpreted || (findings.confused && !use.taken));
  }

  Function build(const Routine& routine) {
    const Use& use = uses_[routine.index];
    const Findings findings = std::move(findings_[routine.index]);
    Function function{.address = code_.withoutMode(routine.entry),
                      .size = routine.size,
                      .frame = findings.frame,
                      .returns = routine.summary.returns,
                      .usesFloatingPoint = findings.usesFloatingPoint,
                      .addressTaken = use.taken,
                      .external = routine.kind == Routine::External,
                      .fragment = isFragment(routine)};
    nameFunction(code_.symbolsAt(function.address), function);
    const auto addCause = [&](CauseKind kind, Address at, const char* message) {
      function.causes.push_back({kind, use.id, at, message});
    };
    if (function.fragment) {
      function.frame = use.ownerFrame;
      if (!use.ownerConfused) return function;
    }
    if (function.external) addCause(CauseKind::External, function.address, "isn't in the input");
    if (use.taken && routine.summary.stackChange < 0) {
      addCause(CauseKind::StackPointer, function.address,
               "leaves data on the stack, which an indirect caller can't know");
    }
    for (const CauseEvent& cause : findings.causes) addCause(cause.kind, cause.at, cause.message);
    function.calls.reserve(findings.calls.size());
    for (const FoundCall& call : findings.calls) {
      function.calls.push_back({.address = call.at,
                                .depth = call.depth,
                                .target = call.callee ? useAt(*call.callee)->id : kNoFunction,
                                .tail = call.tail,
                                .onNewStack = call.onNewStack});
      if (!call.callee) addCause(CauseKind::Indirect, call.at, "calls through a pointer");
    }
    if (findings.guessedTableEnds) {
      program_.assume(
          "A jump table with no range check ends at the first entry that leaves its function.");
    }
    if (findings.resumesContext) {
      program_.assume(
          "Code that loads the stack pointer and jumps, as longjmp does, resumes a context that is "
          "counted where it was saved.");
    }
    return function;
  }

  void addResolverChoices(const ResolvedFunction& resolved) {
    const FunctionId id = useAt(resolved.address)->id;
    Interpreter& interpreter = code_.interpreter();
    const Routine& resolver = *code_.routineAt(resolved.resolver);
    const Trace& trace = interpreter.interpret(resolver, true);
    TargetSet choices{.method = Method::Resolver};
    bool complete = !interpreter.isConfused();
    for (const Snapshot& state : trace.returnStates) {
      if (!trace.live(state)) continue;
      const JumpTargets targets = interpreter.targetsOf(state.registers[code_.abi().results[0]]);
      complete &=
          !targets.pointer && !targets.unknown && !targets.returns && targets.labels.empty();
      for (const Address pointer : targets.functions) {
        const Use* use = useAt(pointer);
        complete &= use != nullptr;
        if (use != nullptr) choices.functions.push_back(use->id);
      }
    }
    sortUnique(choices.functions);
    Function& function = program_.functions[id];
    function.calls = {{.address = function.address,
                       .targets = static_cast<TargetSetId>(program_.targetSets.size()),
                       .tail = true}};
    program_.targetSets.push_back(std::move(choices));
    if (!complete) {
      function.causes.push_back({CauseKind::Indirect, id, function.address,
                                 "is chosen at load time, in a way that isn't understood"});
    }
    if (function.name.empty()) function.name = program_.functions[uses_[resolver.index].id].name;
  }

  void nameIfNameless(Function& function) const {
    if (!function.name.empty()) return;
    const bool stub = code_.inLinkageTable(function.address) && function.calls.size() == 1 &&
                      !function.calls[0].indirect();
    const std::string& callee =
        stub ? program_.functions[function.calls[0].target].name : function.name;
    function.name = callee.empty() ? hex(function.address) : callee + "@plt";
  }

  const CodeMap& code_;
  std::vector<Findings> findings_;
  std::vector<Use> uses_;
  FunctionId functionCount_ = 0;
  Program program_;
};

}  // namespace

Recovery recoverFrames(const Image& image, std::span<const Address> moreEntries) {
  const auto code = std::make_shared<CodeMap>(image, moreEntries);
  return {Assembler(*code, interpretAll(*code)).assemble(), code};
}

}  // namespace stackcheck
