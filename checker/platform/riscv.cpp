// RISC-V with no operating system. The hardware pushes nothing: a trap's handler runs on the stack
// in use, with interrupts off until it turns them on. mtvec holds the handler's address, or with
// bit 0 set that of a table of jumps, one for exceptions and then one for each interrupt.
#include <llvm/ADT/STLExtras.h>

#include "checker/isa/decoder.h"
#include "checker/platform/call_graph.h"
#include "checker/platform/firmware.h"
#include "checker/platform/limits.h"
#include "checker/platform/nesting.h"
#include "checker/platform/tasks.h"
#include "checker/policy/apply.h"

namespace stackcheck {
namespace {

constexpr Address kMostVectors = 1024;
constexpr uint32_t kSystemOpcode = 0x73;
constexpr uint32_t kEcall = 0x73;
constexpr uint32_t kMret = 0x30200073, kSret = 0x10200073;
constexpr uint32_t kMstatus = 0x300, kSstatus = 0x100;
constexpr uint32_t kEnableBits = 0xa;  // MIE and SIE

// Hand-written and stripped code has no size, and is taken to reach to the next function.
Address endOf(const Program& program, const Function& function) {
  if (function.size > 0) return function.address + function.size;
  const auto rest = llvm::drop_begin(program.functions, program.functionAt(function.address) + 1);
  const auto next = llvm::find_if(rest, [](const Function& other) { return !other.fragment; });
  return next == rest.end() ? std::numeric_limits<Address>::max() : next->address;
}

// Whether a trap can be taken inside the function: it sets an enable bit, or may, or has an ecall.
bool letsTrapsIn(const Image& image, const Function& function, Address end) {
  const Section* section = image.sectionAt(function.address);
  if (!section) return false;
  end = std::min(end, section->address + section->bytes.size());
  // A status that is written back just before a return from the trap is the one saved on entry.
  bool wroteStatus = false;
  for (Address at = function.address; at < end;) {
    const auto half = image.read(at, 2);
    if (!half) break;
    const uint32_t word = (*half & 3) == 3 ? image.read(at, 4).value_or(0) : 0;
    at += (*half & 3) == 3 ? 4 : 2;
    const auto calls = [&](const CallSite& call) { return call.address == at; };
    if (word == kEcall || (wroteStatus && llvm::any_of(function.calls, calls))) return true;
    if (word == kMret || word == kSret) wroteStatus = false;
    if ((word & 0x7f) != kSystemOpcode || (word >> 20 != kMstatus && word >> 20 != kSstatus))
      continue;
    const uint32_t operation = word >> 12 & 7, source = word >> 15 & 31;
    if (operation == 1 && source != 0) wroteStatus = true;                        // csrw
    if (operation == 2 && source != 0) return true;                               // csrs
    if ((operation == 5 || operation == 6) && source & kEnableBits) return true;  // csrwi, csrsi
  }
  return wroteStatus;
}

struct Trap {
  Address handler = 0;
  bool exceptions = true;
  bool interrupts = true;

  auto operator<=>(const Trap&) const = default;
};

// Where the table's symbol has no size, it ends at the next function or at the first handler.
Address endOfTable(const Image& image, const Section& section, Address table) {
  Address end = std::min(table + 4 * kMostVectors, section.address + section.bytes.size());
  for (const Symbol& symbol : image.symbols) {
    if (symbol.address == table && symbol.size > 0) return std::min(end, table + symbol.size);
    if (symbol.address > table && symbol.kind != SymbolKind::Label)
      end = std::min(end, symbol.address);
  }
  return end;
}

std::vector<Trap> readVectors(const Image& image, Address table) {
  const Section& section = *image.sectionAt(table);
  const std::unique_ptr<Decoder> decoder = makeDecoder(image.target);
  std::vector<Trap> traps;
  Address end = endOfTable(image, section, table);
  for (Address slot = table; slot < end; slot += 4) {
    std::vector<Op> ops;
    uint8_t itState = 0;
    const Instruction instruction =
        decoder->decode(slot, section.bytes.subspan(slot - section.address), itState, ops);
    if (instruction.padding || ops.empty()) continue;
    const Op& last = ops.back();
    if (last.kind == OpKind::Stop || last.kind == OpKind::Unsupported) continue;
    const bool jumps = (last.kind == OpKind::Jump && last.b == kNoRegister) ||
                       (last.kind == OpKind::Branch && last.condition == Condition::Always);
    const Address handler = jumps ? static_cast<Address>(last.immediate) : slot;
    traps.push_back({handler, slot == table, slot != table});
    if (handler > slot) end = std::min(end, handler);
    // The last handler may be written in place.
    if (!jumps && last.kind != OpKind::ExceptionReturn) break;
  }
  return traps;
}

class RiscV : public Platform {
 public:
  std::vector<Address> moreEntries(const Evidence& evidence, const Program& program) override {
    const std::vector<Address> writers = systemWriters(*evidence.code);
    if (writers.empty()) return {};
    Tracer tracer(evidence, program);
    const auto ignorance = [](const Route& route) {
      return !constantArgument(route.back().facts, 0);
    };
    for (const Address address : writers) {
      const FunctionId id = program.functionAt(address);
      Address lastConstant = 0;
      for (const SystemWriteFacts& write : tracer.factsIn(id).systemWrites) {
        const auto value = constantOf(write.value);
        if (!write.target && value) {
          stackTops_[address] = *value;
          lastConstant = write.address;
        } else if (!write.target && write.address == lastConstant + 4) {
          stackTops_.erase(address);  // auipc sp; lw sp, offset(sp)
        }
        if (write.target != SystemRegister::TrapVector) continue;
        for (const Route& route : tracer.routesTo({id, write.address}, ignorance)) {
          if (!addTraps(evidence.image, constantArgument(route.back().facts, 0))) {
            unknownWrites_[route[0].facts.address] = program.functions[route[0].function].address;
          }
        }
      }
    }
    std::vector<Address> entries;
    for (const Trap& trap : traps_) entries.push_back(trap.handler);
    return entries;
  }

  void refine(const Evidence& evidence, Program& program) override {
    const Image& image = evidence.image;
    const FunctionId start = program.functionAt(*image.entry);
    firmware_ =
        start != kNoFunction && (!stackTops_.empty() || !traps_.empty() || !unknownWrites_.empty());
    if (!firmware_) return;
    program.stacks.push_back({.name = std::string(kMainStackName), .entry = start});
    findLimit(image, topSetBelow(program, start), program.stacks.back(), &program.notes);
    for (const Trap& trap : traps_) {
      const FunctionId id = program.functionAt(trap.handler);
      if (id == kNoFunction || !leavesStack(program.functions[id]) || hasInterruptStack_) continue;
      hasInterruptStack_ = true;
      program.stacks.push_back({.name = std::string(kInterruptStackName)});
      const auto top = stackTops_.find(trap.handler);
      if (top != stackTops_.end()) findLimit(image, top->second, program.stacks.back());
    }
  }

  void addLayers(const Evidence& evidence, const Statements& statements,
                 Program& program) override {
    if (!firmware_) return;
    const std::vector<Layer> layers = handlerLayers(evidence.image, statements, program);
    // A handler that moves to the interrupt stack before any call leaves only its frame behind.
    std::vector<Layer> onThreads = layers;
    for (Layer& layer : onThreads) {
      for (Addition& addition : layer.additions) {
        const Function& handler = program.functions[addition.handler];
        if (leavesStack(handler) && handler.frameKnown() &&
            llvm::all_of(handler.calls, std::mem_fn(&CallSite::onNewStack))) {
          addition = {kNoFunction, handler.frame, "saved context"};
        }
      }
    }
    for (const auto& [index, stack] : llvm::enumerate(program.stacks)) {
      if (hasInterruptStack_ && index == 1) stack.layers = layers;
      if (stack.entry == kNoFunction) continue;
      llvm::append_range(stack.layers, onThreads);
      const Bytes context = threadOf(statements, index).context.value_or(0);
      if (context > 0) stack.layers.push_back(fixedLayer(context, "saved context"));
      if (index > 0) llvm::append_range(stack.causes, program.stacks.front().causes);
    }
  }

 private:
  static bool leavesStack(const Function& handler) {
    return llvm::any_of(handler.calls, std::mem_fn(&CallSite::onNewStack));
  }

  bool addTraps(const Image& image, std::optional<Address> value) {
    if (value == 0u && !image.sectionAt(0)) return true;
    // Modes 2 and 3 belong to vendors' interrupt controllers.
    if (!value || *value & 2 || !image.sectionAt(*value & ~Address{1})) return false;
    const std::vector<Trap> traps =
        *value & 1 ? readVectors(image, *value - 1) : std::vector{Trap{*value}};
    if (values_.insert(*value).second) llvm::append_range(traps_, traps);
    return !traps.empty();
  }

  // The stack pointer that start-up code sets, in its first function or the nearest to it.
  std::optional<Address> topSetBelow(const Program& program, FunctionId start) const {
    std::vector<FunctionId> queue = {start};
    std::set<FunctionId> seen = {start};
    for (size_t next = 0; next < queue.size(); ++next) {
      const Function& function = program.functions[queue[next]];
      if (stackTops_.contains(function.address)) return stackTops_.at(function.address);
      for (const CallSite& call : function.calls) {
        if (!call.indirect() && seen.insert(call.target).second) queue.push_back(call.target);
      }
    }
    return std::nullopt;
  }

  std::vector<Layer> handlerLayers(const Image& image, const Statements& statements,
                                   Program& program) const {
    Stack& main = program.stacks.front();
    std::vector<Trap> traps = traps_;
    for (const auto& handler : statements.handlers) {
      traps.push_back({program.functions[handler.function].address});
    }
    for (const auto& [address, function] : unknownWrites_) {
      if (statements.handlersComplete) break;
      askAboutInterrupts(main,
                         {CauseKind::Task, program.functionAt(function), address,
                          "sets the trap vector to a value that can't be followed"},
                         "handlers");
    }
    const std::vector<bool> opens = functionsReaching(program, [&](const Function& function) {
      return statements.nestsTraps && !traps.empty() &&
             letsTrapsIn(image, function, endOf(program, function));
    });

    std::set<FunctionId> known;
    std::vector<Addition> open;
    Layer closed, exceptions;
    for (const Trap& trap : traps) {
      const FunctionId id = program.functionAt(trap.handler);
      if (id == kNoFunction) continue;
      const bool first = known.insert(id).second;
      const bool stated = llvm::any_of(statements.levels, [&](const Statements::Level& level) {
        return llvm::is_contained(level.handlers, id);
      });
      const bool direct = trap.interrupts && trap.exceptions;
      if (!trap.interrupts) {
        exceptions.additions.push_back({id});
      } else if (!opens[id] && !stated) {
        if (first || !direct) closed.additions.push_back({id});
      } else if (!direct || stated) {
        open.push_back({id});
      } else if (statements.nesting) {
        open.insert(open.end(), std::min<size_t>(*statements.nesting, kMostVectors), {id});
      } else {
        open.push_back({id});
        askAboutInterrupts(main,
                           {CauseKind::Task, id, trap.handler,
                            "handles every trap and lets further traps in, so it can nest"},
                           "nesting");
      }
    }
    if (!traps.empty()) {
      program.assume("A trap handler doesn't fault, and isn't interrupted through its own vector.");
    }
    std::vector<Layer> layers = takeLevels(program, statements, known, open);
    if (!open.empty()) layers.push_back({open, statements.nesting.value_or(open.size())});
    for (const Layer& layer : {closed, exceptions}) {
      if (!layer.additions.empty()) layers.push_back(layer);
    }
    return layers;
  }

  bool firmware_ = false;
  bool hasInterruptStack_ = false;
  // By the address of the function that sets each.
  std::map<Address, Address> stackTops_;
  std::set<Address> values_;
  std::vector<Trap> traps_;
  // From the instruction to its function.
  std::map<Address, Address> unknownWrites_;
};

}  // namespace

std::unique_ptr<Platform> recogniseRiscV(const Image& image) {
  const Machine machine = image.target.machine;
  const bool riscV = machine == Machine::RiscV32 || machine == Machine::RiscV64;
  if (!riscV || image.kind != ImageKind::Executable || !image.entry) return nullptr;
  return std::make_unique<RiscV>();
}

}  // namespace stackcheck
