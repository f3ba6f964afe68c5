// FreeRTOS's tasks, from the arguments of the calls that create them:
//
//   xTaskCreate(entry, name, words, data, priority, handle)
//   xTaskCreateStatic(entry, name, words, data, priority, stack, task)
//   osThreadNew(entry, data, attributes)
//
// Link-time optimisation drops a parameter that every caller gives one value, so a size is checked
// against what the kernel allocates, or against the array that it is given.
#include <llvm/ADT/STLExtras.h>

#include <set>

#include "checker/platform/call_graph.h"
#include "checker/platform/cmsis_rtos.h"
#include "checker/platform/firmware.h"
#include "checker/platform/limits.h"
#include "checker/platform/tasks.h"
#include "checker/platform/vector_table.h"
#include "checker/policy/apply.h"
#include "checker/support/names.h"

namespace stackcheck {
namespace {

constexpr std::string_view kCreators[] = {
    "xTaskCreate",          "xTaskCreateAffinitySet",       "prvCreateTask",
    "xTaskCreateStatic",    "xTaskCreateStaticAffinitySet", "prvCreateStaticTask",
    "prvInitialiseNewTask", "xTaskGenericCreate",           "osThreadNew"};
// Other symbols that give the kernel away, should LTO have inlined those.
constexpr std::string_view kKernelSymbols[] = {"prvIdleTask", "pxCurrentTCB", "pxCurrentTCBs"};

constexpr std::string_view kTrapHandlerPrefix = "freertos_risc_v_";

// A smaller stack couldn't hold a saved context, and a larger number is an address.
constexpr uint64_t kFewestWords = 16;
constexpr uint64_t kMostWords = 1 << 22;
constexpr Bytes kMostPadding = 16;

struct KernelTask {
  std::string_view entry;
  std::string_view name;
  // The application's function that gives its stack, through (&task, &stack, &words).
  std::string_view hook;
};
constexpr KernelTask kKernelTasks[] = {
    {"prvIdleTask", "IDLE", "vApplicationGetIdleTaskMemory"},
    {"prvPassiveIdleTask", "IDLE", "vApplicationGetPassiveIdleTaskMemory"},
    {"prvTimerTask", "Tmr Svc", "vApplicationGetTimerTaskMemory"}};

bool isDepth(std::optional<uint64_t> words) { return words >= kFewestWords && words <= kMostWords; }

bool isKernelTask(const Function& function) {
  return llvm::any_of(kKernelTasks,
                      [&](const KernelTask& task) { return hasName(function, task.entry); });
}

// A task either runs for ever or deletes itself.
bool isTaskLike(const Program& program, const Function& function) {
  const auto deletes = [&](const CallSite& call) {
    return !call.indirect() && hasName(program.functions[call.target], "vTaskDelete");
  };
  return (!function.returns || llvm::any_of(function.calls, deletes)) && !function.calls.empty() &&
         !hasName(function, "prvTaskExitError") && !function.name.starts_with(kTrapHandlerPrefix);
}

// What the usual port saves on a task's stack, for an image that doesn't show how it takes
// interrupts: on Cortex-M an exception frame and the other registers, on RISC-V every register.
std::optional<Bytes> usualContext(const Target& target, bool floats) {
  if (target.cortexM) return floats ? 208 : 72;
  if (target.machine != Machine::RiscV32 && target.machine != Machine::RiscV64) return std::nullopt;
  return 31 * target.wordSize() + (floats ? 33 * 8 : 0);
}

// With the depth dropped, some call passes a null pointer or a priority in its place.
bool keepsItsParameters(Tracer& tracer, FunctionId creator) {
  for (const Site& site : tracer.directCallsOf(creator)) {
    for (const CallFacts& call : tracer.factsIn(site.function).calls) {
      const auto words = constantArgument(call, 2);
      if (call.address == site.address && words && !isDepth(words)) return false;
    }
  }
  return true;
}

class TaskFinder {
 public:
  TaskFinder(const Evidence& evidence, const Program& program)
      : evidence_(evidence),
        image_(evidence.image),
        program_(program),
        tracer_(evidence, program),
        creators_(functionsNamed(program, kCreators)) {}

  std::vector<Task> find() {
    std::vector<Task> tasks =
        findTasks(tracer_, program_, creators_, std::bind_front(&TaskFinder::read, this));
    addInlinedCreations(tasks);
    return tasks;
  }

  bool readWritableAttributes() const { return attributes_.readWritable(); }

 private:
  Task read(const std::vector<Creation>& creations) {
    Task task;
    std::optional<Bytes> room;
    for (const auto& [creator, hop] : creations) {
      if (task.source.empty()) task.source = withoutCloneSuffix(creator.name);
      if (task.entry == kNoFunction) {
        task.entry = entryAt(image_, program_, constantArgument(hop.facts, 0));
      }
      // Unoptimised, the kernel keeps this entry in a frame whose address it gives away.
      if (task.entry == kNoFunction &&
          hasName(program_.functions[hop.function], "prvCreateIdleTasks")) {
        task.entry = functionNamed(program_, kKernelTasks[0].entry);
      }
      if (hasName(creator, "osThreadNew")) {
        // The calls below it would offer the default size as well as the unknown one.
        if (!attributes_.read(creator, hop, task, room)) break;
        continue;
      }
      if (task.name.empty()) task.name = nameAt(image_, constantArgument(hop.facts, 1));
      if (!room && creator.name.find("Static") != std::string::npos) room = arrayPassed(hop.facts);
      if (!task.size) task.size = sizePassed(creator, hop.facts);
    }
    readKernelTask(task, room);
    // A size in bytes where words were meant puts the stack's top past its array.
    if (room && (!task.size || *room < *task.size)) task.size = room;
    return task;
  }

  std::optional<Bytes> sizePassed(const Function& creator, const CallFacts& call) {
    const auto entry = constantArgument(call, 0), name = constantArgument(call, 1);
    if (entry && entryAt(image_, program_, entry) == kNoFunction) return std::nullopt;
    const auto [intact, added] = intact_.try_emplace(creator.address);
    if (added) intact->second = keepsItsParameters(tracer_, program_.functionAt(creator.address));
    std::optional<uint64_t> words = intact->second ? constantArgument(call, 2) : std::nullopt;
    const bool renamed = withoutCloneSuffix(creator.name) != creator.name;
    if ((renamed || !intact->second) && isDepth(name) && nameAt(image_, name).empty()) words = name;
    std::optional<Bytes> size;
    if (isDepth(words)) size = *words * image_.target.wordSize();

    // The kernel allocates the stack, then the task's own record.
    const std::vector<std::optional<Bytes>> blocks = allocations(creator, call);
    const auto confirms = [&](std::optional<Bytes> block) {
      return size && block >= size && block <= *size + kMostPadding;
    };
    return blocks.size() < 2 || llvm::any_of(blocks, confirms) ? size : blocks.front();
  }

  std::vector<std::optional<Bytes>> allocations(const Function& creator,
                                                const CallFacts& call) const {
    std::map<Address, std::optional<Bytes>> blocks;
    for (const CallSite& site : creator.calls) {
      if (!site.indirect() && program_.functions[site.target].name.starts_with("pvPortMalloc")) {
        blocks[site.address];
      }
    }
    if (blocks.empty()) return {};
    for (const CallFacts& inner : factsOf(*evidence_.code, creator.address, call.arguments).calls) {
      if (blocks.contains(inner.address)) blocks[inner.address] = constantArgument(inner, 0);
    }
    const auto sizes = llvm::make_second_range(blocks);
    return {sizes.begin(), sizes.end()};
  }

  // A clone may have dropped any earlier argument, and then the place of the stack is a guess.
  std::optional<Bytes> arrayPassed(const CallFacts& call) const {
    const auto priority = constantArgument(call, 4);
    if (!priority || *priority > UINT8_MAX || !constantArgument(call, 2)) return std::nullopt;
    return roomAt(image_, constantArgument(call, 6)) ? roomAt(image_, constantArgument(call, 5))
                                                     : std::nullopt;
  }

  void readKernelTask(Task& task, std::optional<Bytes>& room) const {
    for (const KernelTask& kernel : kKernelTasks) {
      if (task.entry == kNoFunction || !hasName(program_.functions[task.entry], kernel.entry)) {
        continue;
      }
      if (task.name.empty()) task.name = kernel.name;
      const FunctionId hook = task.size ? kNoFunction : functionNamed(program_, kernel.hook);
      if (hook == kNoFunction) return;
      for (const StoreFacts& store :
           factsOf(*evidence_.code, program_.functions[hook].address).stores) {
        if (store.target.kind != KnownValue::Argument) continue;
        const auto value = constantOf(store.value);
        if (store.target.number == 1) room = roomAt(image_, value);
        if (store.target.number == 2 && value) task.size = *value * image_.target.wordSize();
      }
    }
  }

  // Where a creation is inlined whole, what is left of it must still fail the check: a function
  // like a task's, whose address is taken but leads to no call.
  void addInlinedCreations(std::vector<Task>& tasks) {
    std::set<FunctionId> known;
    for (const Task& task : tasks) known.insert(task.entry);
    // A creation that is already a cause may be of any of them.
    if (known.contains(kNoFunction)) return;
    if (const auto table = findVectorTable(image_)) {
      for (const Vector& vector : table->vectors) {
        known.insert(functionPointedTo(image_, program_, vector.pointer));
      }
    }
    if (image_.entry) known.insert(functionPointedTo(image_, program_, *image_.entry));
    const std::vector<bool> traced = tracedToCalls(program_);
    for (const auto& [id, function] : llvm::enumerate(program_.functions)) {
      if (known.contains(id) || !function.addressTaken) continue;
      const bool called = traced[id] || !tracer_.directCallsOf(id).empty();
      if (!isKernelTask(function) && (called || !isTaskLike(program_, function))) continue;
      Task task{.entry = FunctionId(id), .source = "its memory hook"};
      std::optional<Bytes> room;
      readKernelTask(task, room);
      if (!task.size) task.size = room;
      tasks.push_back(task);
    }
  }

  const Evidence& evidence_;
  const Image& image_;
  const Program& program_;
  Tracer tracer_;
  std::vector<FunctionId> creators_;
  // Whether each creator keeps its parameters.
  std::map<Address, bool> intact_;
  ThreadAttributes attributes_{image_, program_, tracer_};
};

class FreeRtos : public Platform {
 public:
  void addHints(const Evidence& evidence, const Program& program, PointerHints& hints) override {
    Tracer tracer(evidence, program);
    for (const FunctionId id : functionsNamed(program, kCreators)) {
      if (hasName(program.functions[id], "osThreadNew")) {
        hints.spawners.push_back({id, 0, 1});
      } else if (keepsItsParameters(tracer, id)) {
        hints.spawners.push_back({id, 0, 3});
      }
    }
  }

  void refine(const Evidence& evidence, Program& program) override {
    program.traits.emplace_back("FreeRTOS");
    // With no processor's platform, nothing has added the stack that creates the tasks.
    if (const FunctionId main = functionNamed(program, "main");
        program.stacks.empty() && main != kNoFunction) {
      program.stacks.push_back({.name = "main", .entry = main});
    }
    firstTask_ = std::min<size_t>(program.stacks.size(), 1);
    describeInterruptStack(evidence.image, program);
    TaskFinder finder(evidence, program);
    addTasks(evidence, finder.find(), program);
    if (finder.readWritableAttributes()) {
      program.assume("Only the function that passes a writable osThreadAttr_t changes it.");
    }
  }

  void addStatements(const Evidence& evidence, const Program&, Statements& statements) override {
    statements.registersSavedOnStack = true;
    statements.nestsTraps = false;
    // The port gives both the lowest priority.
    statements.tickSharesSwitchLevel = evidence.image.target.cortexM;
  }

  void addLayers(const Evidence& evidence, const Statements&, Program& program) override {
    const Target& target = evidence.image.target;
    const std::vector<bool> usesFloats = functionsReaching(program, &Function::usesFloatingPoint);
    for (Stack& stack : llvm::drop_begin(program.stacks, firstTask_)) {
      if (stack.entry == kNoFunction) continue;
      const auto context = usualContext(target, usesFloats[stack.entry]);
      if (stack.layers.empty() && context) {
        stack.layers.push_back(fixedLayer(*context, "saved context"));
      } else if (stack.layers.empty()) {
        const Address address = program.functions[stack.entry].address;
        stack.causes.push_back(
            {.kind = CauseKind::Task,
             .function = stack.entry,
             .address = address,
             .message = "is a task of a port whose saved context isn't known",
             .rule = "[[stack]]\nentry = \"" + hex(address) + "\"\ncontext = \"?\"\n"});
      }
      // The kernel starts a task one word below the top of its stack, rounded down.
      const Bytes alignment = target.machine == Machine::Arm ? 8 : 16;
      stack.layers.push_back(fixedLayer(alignment, "alignment of the stack's top"));
    }
  }

 private:
  // The RISC-V port's trap handlers save a task's context, then move to xISRStackTop.
  static void describeInterruptStack(const Image& image, Program& program) {
    const Symbol* top = image.symbolNamed("xISRStackTop");
    for (Stack& stack : program.stacks) {
      if (!top || stack.name != kInterruptStackName) continue;
      findLimit(image, image.read(top->address, image.target.wordSize()), stack);
      for (Function& function : program.functions) {
        if (function.name.starts_with(kTrapHandlerPrefix)) settle(function, CauseKind::StackSwitch);
      }
    }
  }

  size_t firstTask_ = 0;
};

}  // namespace

std::unique_ptr<Platform> recogniseFreeRtos(const Image& image) {
  const auto isKernel = [](const Symbol& symbol) {
    if (!symbol.name.starts_with("xTask") && !symbol.name.starts_with("p")) return false;
    const std::string_view name = withoutCloneSuffix(symbol.name);
    return llvm::is_contained(kCreators, name) || llvm::is_contained(kKernelSymbols, name);
  };
  if (image.kind != ImageKind::Executable || llvm::none_of(image.symbols, isKernel)) return nullptr;
  return std::make_unique<FreeRtos>();
}

}  // namespace stackcheck
