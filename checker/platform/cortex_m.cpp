// Cortex-M. An exception pushes a frame on the stack in use, and its handler runs on the main
// stack. So a thread with a stack of its own takes one frame, and the main stack takes a frame and
// a handler for each level of priority.
#include <llvm/ADT/STLExtras.h>

#include "checker/platform/call_graph.h"
#include "checker/platform/firmware.h"
#include "checker/platform/limits.h"
#include "checker/platform/nesting.h"
#include "checker/platform/task_switch.h"
#include "checker/platform/tasks.h"
#include "checker/platform/vector_table.h"
#include "checker/policy/apply.h"

namespace stackcheck {
namespace {

// Eight words, and one that may pad them to a multiple of 8 bytes.
constexpr Bytes kExceptionFrame = 36;
// s0-s15, FPSCR and a reserved word, if the code that is preempted has used the FPU.
constexpr Bytes kFloatingPointState = 72;
// What an RTOS must save besides: r4-r11, and with the FPU also EXC_RETURN and s16-s31.
constexpr Bytes kCalleeSaved = 32;
constexpr Bytes kCalleeSavedWithFloats = 100;
// Secure code that a non-secure interrupt preempts also gets a signature, a reserved word and
// r4-r11, and with the FPU s16-s31.
constexpr Bytes kSecureState = 40;
constexpr Bytes kSecureFloats = 64;
constexpr Address kVectorTableRegister = 0xe000ed08;
constexpr uint64_t kUseProcessStack = 2;  // CONTROL.SPSEL

// Levels of preemption that software can choose. NMI and HardFault stand above them.
size_t priorityLevels(const Target& target) {
  const auto has = [&](const char* part) { return target.triple.find(part) != std::string::npos; };
  return has("v6") || has("v8m.base") ? 4 : 128;
}

class CortexM : public Platform {
 public:
  explicit CortexM(VectorTable table) : table_(std::move(table)) {}

  std::vector<Address> entries() const override {
    std::vector<Address> entries;
    for (const Vector& vector : table_.vectors) entries.push_back(vector.pointer);
    return entries;
  }

  // Finds the other tables that the program points VTOR to.
  std::vector<Address> moreEntries(const Evidence& evidence, const Program& program) override {
    Tracer tracer(evidence, program);
    const auto ignorance = [](const Route& route) {
      return !constantArgument(route.back().facts, 0);
    };
    for (const Address address : systemWriters(*evidence.code)) {
      const FunctionId id = program.functionAt(address);
      for (const StoreFacts& store : tracer.factsIn(id).stores) {
        if (constantOf(store.target) != kVectorTableRegister) continue;
        for (const Route& route : tracer.routesTo({id, store.address}, ignorance)) {
          addTable(evidence.image, constantArgument(route.back().facts, 0));
        }
      }
    }
    return entries();
  }

  void refine(const Evidence& evidence, Program& program) override {
    const Image& image = evidence.image;
    const FunctionId reset = functionPointedTo(image, program, table_.vectors.front().pointer);
    program.stacks.push_back({.name = std::string(kMainStackName), .entry = reset});
    Address top = table_.stackTop;
    for (const Address address : systemWriters(*evidence.code)) {
      const FunctionId id = program.functionAt(address);
      for (const SystemWriteFacts& write : factsOf(*evidence.code, address).systemWrites) {
        const auto value = constantOf(write.value);
        if (!write.target && value && id == reset) top = *value;
        if (!write.target) reportHandOver(image, write, id, program);
        if (write.target == SystemRegister::ProcessStack) {
          if (value) processStackTop_ = value;
          if (!value) switchers_.insert(address);
          if (!value && restoresTask(image, program, id))
            dropJumps(program.functions[id], write.address);
        }
        if (write.target == SystemRegister::Control && (!value || *value & kUseProcessStack)) {
          usesProcessStack_ = true;
        }
      }
    }
    findLimit(image, top, program.stacks.front(), &program.notes);
    const bool hasKernel = image.symbolNamed("z_interrupt_stacks") || !switchers_.empty();
    if (processStackTop_ && usesProcessStack_ && !hasKernel) {
      program.stacks.push_back({.name = "process stack", .entry = reset});
      findLimit(image, processStackTop_, program.stacks.back());
    }
  }

  void addLayers(const Evidence& evidence, const Statements& statements,
                 Program& program) override {
    usesFloats_ = functionsReaching(program, &Function::usesFloatingPoint);
    switches_ = functionsReaching(
        program, [&](const Function& function) { return switchers_.contains(function.address); });
    const std::vector<Layer> handlers = handlerLayers(evidence.image, statements, program);
    const FunctionId switcher = taskSwitcher(evidence.image, program);
    for (const auto& [index, stack] : llvm::enumerate(program.stacks)) {
      if (stack.entry == kNoFunction) continue;
      const Statements::Thread thread = threadOf(statements, index);
      const bool floats = usesFloats_[stack.entry];
      const bool takesHandlers = index == 0 || thread.interrupts;
      if (takesHandlers) {
        addHandlers(evidence.image, handlers, floats, stack);
      } else {
        const Bytes frame = kExceptionFrame + (floats ? kFloatingPointState : 0);
        stack.layers.push_back(fixedLayer(frame, "exception frame"));
      }
      Bytes context = thread.context.value_or(0);
      if (!takesHandlers && switcher != kNoFunction) {
        context = std::max(
            context, savedBelowProcessStack(evidence.image, program.functions[switcher], floats));
      }
      if (!takesHandlers && !thread.context &&
          statements.registersSavedOnStack.value_or(switcher != kNoFunction)) {
        context = std::max(context, floats ? kCalleeSavedWithFloats : kCalleeSaved);
      }
      if (context > 0) stack.layers.push_back(fixedLayer(context, "saved context"));
    }
    if (switcher != kNoFunction && program.stacks.size() == 1) {
      program.stacks.front().causes.push_back(
          {.kind = CauseKind::Task,
           .function = switcher,
           .address = program.functions[switcher].address,
           .message = "switches between tasks of an RTOS that isn't known",
           .rule = "[[stack]]\nentry = \"?\"\nlimit = \"?\"\n"});
    }
  }

 private:
  void addTable(const Image& image, std::optional<Address> address) {
    const Section* section = address ? image.sectionAt(*address) : nullptr;
    // Outside the image, a table in the stack's memory is filled at run time. Any other is an alias
    // of this one, or belongs to the next program.
    const bool elsewhere = address && !section && *address >> 24 != (table_.stackTop - 1) >> 24;
    if (address == table_.address || elsewhere) return;
    if (!section || section->writable) installsHandlers_ = true;
    if (!section) return;
    for (const Vector& vector : readVectorTable(image, *address).vectors) {
      const auto same = [&](const Vector& other) {
        return other.number == vector.number && other.pointer == vector.pointer;
      };
      if (vector.number != kReset && llvm::none_of(table_.vectors, same)) {
        table_.vectors.push_back(vector);
      }
    }
  }

  // A bootloader ends by loading the stack pointer, and then its target, from another image.
  static void reportHandOver(const Image& image, const SystemWriteFacts& write, FunctionId id,
                             Program& program) {
    if (write.value.kind != KnownValue::Loaded || image.sectionAt(write.value.number)) return;
    Function& function = program.functions[id];
    settle(function, CauseKind::StackSwitch);
    dropIndirectCalls(function, [](const CallSite& call) { return call.onNewStack; });
    function.causes.push_back(
        {CauseKind::StackSwitch, id, write.address,
         "starts another program, with the stack pointer in the vector table at " +
             hex(write.value.number) + ", outside this image"});
  }

  bool restoresTask(const Image& image, const Program& program, FunctionId id) const {
    const auto isSwitch = [&](const Vector& vector) {
      return (vector.number == kPendSv || vector.number == kSvCall) &&
             functionPointedTo(image, program, vector.pointer) == id;
    };
    return llvm::any_of(table_.vectors, isSwitch) ||
           hasName(program.functions[id], "vRestoreContextOfFirstTask");  // FreeRTOS
  }

  // A task switch ends with a jump to the EXC_RETURN value that it loaded from the next task.
  static void dropJumps(Function& function, Address after) {
    dropIndirectCalls(function,
                      [&](const CallSite& call) { return call.tail && call.address > after; });
    std::erase_if(function.causes, [&](const Cause& cause) {
      return cause.kind == CauseKind::Jump && cause.address > after;
    });
  }

  FunctionId taskSwitcher(const Image& image, const Program& program) const {
    FunctionId found = kNoFunction;
    for (const Vector& vector : llvm::drop_begin(table_.vectors)) {
      const FunctionId id = functionPointedTo(image, program, vector.pointer);
      if (id == kNoFunction || !switches_[id]) continue;
      if (vector.number == kPendSv) return id;
      if (vector.number > kHardFault && found == kNoFunction) found = id;
    }
    return found;
  }

  // Handlers in a table in RAM are among the functions whose address is taken but never called.
  std::vector<Statements::Handler> installedHandlers(const std::set<FunctionId>& known,
                                                     Program& program) const {
    program.assume(
        "The vector table moves at run time. Its handlers are the functions whose address is taken "
        "and leads to no call; [interrupts] handlers can list them instead.");
    std::vector<bool> explained = tracedToCalls(program);
    for (const Stack& stack : program.stacks) {
      if (stack.entry != kNoFunction) explained[stack.entry] = true;
    }
    std::vector<Statements::Handler> handlers;
    for (const auto& [id, function] : llvm::enumerate(program.functions)) {
      if (function.addressTaken && !explained[id] && !known.contains(id)) {
        handlers.push_back({FunctionId(id)});
      }
    }
    return handlers;
  }

  std::vector<Layer> handlerLayers(const Image& image, const Statements& statements,
                                   Program& program) const {
    std::set<FunctionId> known;
    std::vector<Addition> nesting;
    std::map<unsigned, Layer> fixed;
    Layer stopping;
    const auto add = [&](FunctionId id, unsigned number, Bytes dispatch) {
      // A handler's own floating-point state is pushed by the next one.
      const Bytes frame = kExceptionFrame + (usesFloats_[id] ? kFloatingPointState : 0);
      const Addition addition{id, frame + dispatch, "exception frame"};
      const bool first = known.insert(id).second;
      const bool kernel = statements.tickSharesSwitchLevel &&
                          (number == kPendSv || number == kSysTick) &&
                          llvm::none_of(statements.levels, [&](const Statements::Level& level) {
                            return llvm::is_contained(level.handlers, id);
                          });
      if (!program.functions[id].returns && !switches_[id]) {
        if (first) stopping.additions.push_back(addition);
      } else if (number == kNmi || number == kHardFault || kernel) {
        fixed[std::min<unsigned>(number, kPendSv)].additions.push_back(addition);
      } else {
        nesting.push_back(addition);
      }
    };
    for (const Vector& vector : llvm::drop_begin(table_.vectors)) {
      const FunctionId id = functionPointedTo(image, program, vector.pointer);
      if (id != kNoFunction) {
        add(id, vector.number, 0);
      } else if (!statements.handlersComplete) {
        Stack& main = program.stacks.front();
        askAboutInterrupts(
            main,
            {CauseKind::Task, main.entry, table_.address + 4 * vector.number,
             "can be interrupted by code outside the image, at " + hex(vector.pointer)},
            "handlers");
      }
    }
    for (const auto& handler : statements.handlers) add(handler.function, 0, handler.dispatch);
    if (installsHandlers_ && !statements.handlersComplete) {
      for (const auto& handler : installedHandlers(known, program)) add(handler.function, 0, 0);
    }

    std::vector<Layer> layers = takeLevels(program, statements, known, nesting);
    if (!nesting.empty()) {
      layers.push_back({nesting, statements.nesting.value_or(priorityLevels(image.target))});
    }
    for (auto& [number, layer] : llvm::reverse(fixed)) layers.push_back(std::move(layer));
    if (stopping.additions.empty()) return layers;
    program.assume("A handler that never returns has stopped the program, so only one counts.");
    layers.push_back(std::move(stopping));
    return layers;
  }

  static void addHandlers(const Image& image, const std::vector<Layer>& handlers, bool floats,
                          Stack& stack) {
    // Nothing pushes the state of the innermost handler. If all have it, that pays for the
    // thread's.
    const auto isPlain = [](const Addition& addition) {
      return addition.overhead < kExceptionFrame + kFloatingPointState;
    };
    const auto hasPlain = [&](const Layer& layer) {
      return llvm::any_of(layer.additions, isPlain);
    };
    if (floats && llvm::any_of(handlers, hasPlain)) {
      stack.layers.push_back(fixedLayer(kFloatingPointState, "floating-point state"));
    }
    llvm::append_range(stack.layers, handlers);
    if (image.sectionNamed(".gnu.sgstubs")) {
      const Bytes state = kExceptionFrame + kSecureState + kFloatingPointState + kSecureFloats;
      stack.layers.push_back(fixedLayer(state, "frame of a non-secure interrupt"));
    }
  }

  VectorTable table_;
  bool installsHandlers_ = false;
  // The functions that give the process stack pointer a value that isn't constant.
  std::set<Address> switchers_;
  std::optional<Address> processStackTop_;
  bool usesProcessStack_ = false;
  // For each function, whether it can reach such code.
  std::vector<bool> usesFloats_;
  std::vector<bool> switches_;
};

}  // namespace

std::unique_ptr<Platform> recogniseCortexM(const Image& image) {
  auto table = findVectorTable(image);
  return table && !table->vectors.empty() ? std::make_unique<CortexM>(std::move(*table)) : nullptr;
}

}  // namespace stackcheck
