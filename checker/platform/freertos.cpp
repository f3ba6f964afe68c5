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
// Offsets in CMSIS-RTOS2's osThreadAttr_t.
constexpr unsigned kNameOffset = 0;
constexpr unsigned kStackOffset = 16;
constexpr unsigned kSizeOffset = 20;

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

bool isTaskLike(const Function& function, bool called) {
  const auto isEntry = [&](const KernelTask& task) { return hasName(function, task.entry); };
  if (llvm::any_of(kKernelTasks, isEntry)) return function.addressTaken;
  return function.addressTaken && !called && !function.returns && !function.external &&
         !function.calls.empty() && !hasName(function, "prvTaskExitError") &&
         !function.name.starts_with(kTrapHandlerPrefix);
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

  bool readWritableAttributes() const { return readWritable_; }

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
        if (!readAttributes(hop, task, room)) break;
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

  std::optional<Bytes> sizePassed(const Function& creator, const CallFacts& call) const {
    const auto entry = constantArgument(call, 0);
    if (entry && entryAt(image_, program_, entry) == kNoFunction) return std::nullopt;
    const auto name = constantArgument(call, 1);
    const bool clone = withoutCloneSuffix(creator.name) != creator.name;
    const bool nameDropped = clone && isDepth(name) && nameAt(image_, name).empty();
    const auto words = constantArgument(call, nameDropped ? 1 : 2);
    const std::optional<Bytes> size =
        isDepth(words) ? std::optional<Bytes>(*words * image_.target.wordSize()) : std::nullopt;
    if (!words || (size && !clone)) return size;
    // The kernel allocates the stack, then the task's own record.
    const std::vector<std::optional<Bytes>> blocks = allocations(creator, call);
    return blocks.size() < 2 || (size && llvm::is_contained(blocks, size)) ? size : blocks.front();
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

  // The bytes from an address to the end of the variable that holds it.
  std::optional<Bytes> roomAt(std::optional<uint64_t> address) const {
    const Symbol* array = address ? objectHolding(image_, *address) : nullptr;
    if (!array || !image_.sectionAt(*address)->writable) return std::nullopt;
    return array->address + array->size - *address;
  }

  // A clone may have dropped any earlier argument, and then the place of the stack is a guess.
  std::optional<Bytes> arrayPassed(const CallFacts& call) const {
    const auto priority = constantArgument(call, 4);
    if (!priority || *priority > UINT8_MAX || !constantArgument(call, 2)) return std::nullopt;
    return roomAt(constantArgument(call, 6)) ? roomAt(constantArgument(call, 5)) : std::nullopt;
  }

  std::optional<uint64_t> attribute(const Hop& hop, unsigned offset) {
    const KnownValue pointer = hop.facts.arguments[2];
    if (pointer.kind == KnownValue::StackAddress) {
      const auto slot = hop.facts.frame.find(static_cast<int64_t>(pointer.number) + offset);
      return slot == hop.facts.frame.end() ? std::nullopt : constantOf(slot->second);
    }
    if (pointer.kind != KnownValue::Constant) return std::nullopt;
    const Address address = pointer.number + offset;
    if (const auto value = image_.readConstant(address, 4)) return value;
    std::set<std::optional<uint64_t>> stored;
    for (const StoreFacts& store : tracer_.factsIn(hop.function).stores) {
      if (constantOf(store.target) == address) stored.insert(constantOf(store.value));
    }
    readWritable_ = true;
    if (!stored.empty()) return *stored.begin();  // unknown, or else the smallest
    const auto first = image_.read(address, 4);
    return offset == kSizeOffset && first == 0u ? std::nullopt : first;
  }

  // Returns whether the size is known, or known to be the default.
  bool readAttributes(const Hop& hop, Task& task, std::optional<Bytes>& room) {
    if (hop.facts.arguments.size() < 3) return false;
    if (constantArgument(hop.facts, 2) == 0u) return true;
    task.name = nameAt(image_, attribute(hop, kNameOffset));
    room = roomAt(attribute(hop, kStackOffset));
    const auto size = attribute(hop, kSizeOffset);
    if (size > 0u) task.size = *size & ~uint64_t{3};
    if (!size) room.reset();
    return size.has_value();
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
        if (store.target.number == 1) room = roomAt(value);
        if (store.target.number == 2 && value) task.size = *value * image_.target.wordSize();
      }
    }
  }

  // Where a creation is inlined whole, what is left of it must still fail the check: a function
  // that never returns, and whose address is taken but leads to no call.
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
    const std::vector<bool> called = calledFunctions(program_);
    for (const auto& [id, function] : llvm::enumerate(program_.functions)) {
      if (known.contains(id) || !isTaskLike(function, called[id])) continue;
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
  bool readWritable_ = false;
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

  // The kernel starts a task one word below the top of its stack, rounded down.
  void addLayers(const Evidence& evidence, const Statements&, Program& program) override {
    const Bytes alignment = evidence.image.target.machine == Machine::Arm ? 8 : 16;
    for (Stack& stack : program.stacks) {
      if (stack.entry != kNoFunction && &stack != &program.stacks.front()) {
        stack.layers.push_back(fixedLayer(alignment, "alignment of the stack's top"));
      }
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

  static bool keepsItsParameters(Tracer& tracer, FunctionId creator) {
    for (const Site& site : tracer.directCallsOf(creator)) {
      for (const CallFacts& call : tracer.factsIn(site.function).calls) {
        const auto words = constantArgument(call, 2);
        if (call.address == site.address && words && !isDepth(words)) return false;
      }
    }
    return true;
  }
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
