// Zephyr. Threads come from the records that K_THREAD_DEFINE leaves, and from calls:
//
//   k_thread_create(thread, stack, size, entry, ...)
//
// Each starts in z_thread_entry. Start-up code and handlers run on z_interrupt_stacks, and most
// interrupts go through _isr_wrapper, which calls the handler in _sw_isr_table.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "checker/platform/call_graph.h"
#include "checker/platform/firmware.h"
#include "checker/platform/tasks.h"
#include "checker/platform/vector_table.h"

namespace stackcheck {
namespace {

constexpr std::string_view kCreators[] = {"z_setup_new_thread", "z_impl_k_thread_create",
                                          "k_thread_create"};
constexpr std::string_view kRecordPrefix = "_k_thread_data_";
// The words of a record: thread, stack, size, entry, then its name in one of a few places.
constexpr unsigned kStackWord = 1, kSizeWord = 2, kEntryWord = 3;
constexpr unsigned kNameWords[] = {9, 10, 11};

struct KernelStack {
  const char* array;
  const char* option;
  bool perProcessor;
};
constexpr KernelStack kInterruptStack = {"z_interrupt_stacks", "CONFIG_ISR_STACK_SIZE", true};
constexpr KernelStack kIdleStack = {"z_idle_stacks", "CONFIG_IDLE_STACK_SIZE", true};
constexpr KernelStack kMainStack = {"z_main_stack", "CONFIG_MAIN_STACK_SIZE", false};
// The least that an MPU guard takes, which each array holds beyond its size.
constexpr Bytes kSmallestGuard = 32;

using Range = std::pair<Address, Address>;

// Where the linker gathers the objects of one kind.
std::optional<Range> rangeBetween(const Image& image, std::string_view first,
                                  std::string_view last) {
  const Symbol* begin = image.symbolNamed(first);
  const Symbol* end = image.symbolNamed(last);
  const Section* section = begin ? image.sectionAt(begin->address) : nullptr;
  if (!section || !end) return std::nullopt;
  return Range{begin->address, std::min(end->address, section->address + section->bytes.size())};
}

// Its indirect call starts a thread or a handler, which counts elsewhere.
void cutIndirectCalls(Function& function) {
  dropIndirectCalls(function, [](const CallSite&) { return true; });
}

class Zephyr : public Platform {
 public:
  explicit Zephyr(const Image& image) : image_(image), word_(image.target.wordSize()) {
    const Symbol* idle = image.symbolNamed("z_idle_threads");
    const Symbol* main = image.symbolNamed("z_main_thread");
    const Bytes counted = idle && main && main->size > 0 ? idle->size / main->size : 1;
    processors_ = std::max({Bytes{1}, counted, option("CONFIG_MP_MAX_NUM_CPUS").value_or(1)});
  }

  void refine(const Evidence& evidence, Program& program) override {
    program.traits.emplace_back("Zephyr");
    if (const auto size = stackSize(kInterruptStack); size && !program.stacks.empty()) {
      Stack& interrupts = program.stacks.front();
      interrupts.name = kInterruptStackName;
      interrupts.limit = size;
      interrupts.limitSource = kInterruptStack.array;
    }
    std::vector<Task> tasks = createdThreads(evidence, program);
    addKernelThread(program, {"bg_thread_main", "main"}, "main", kMainStack, tasks);
    addKernelThread(program, {"idle"}, "idle", kIdleStack, tasks);
    addDefinedThreads(program, tasks);
    firstThread_ = program.stacks.size();
    addTasks(evidence, tasks, program);
    starter_ = functionNamed(program, "z_thread_entry");
    if (starter_ != kNoFunction) cutIndirectCalls(program.functions[starter_]);
    readInterruptTable(program);
  }

  void addStatements(const Evidence&, const Program&, Statements& statements) override {
    statements.registersSavedOnStack = false;  // they go in struct k_thread
    llvm::append_range(statements.handlers, handlers_);
    // Each handler in the table brings the wrapper's frame. Its other calls are counted once.
    if (!handlers_.empty()) statements.levels.push_back({{wrapper_}});
  }

  void addLayers(const Evidence&, const Statements&, Program& program) override {
    const std::vector<bool> usesFloats = functionsReaching(program, &Function::usesFloatingPoint);
    const Bytes floatGuard = option("CONFIG_MPU_STACK_GUARD_MIN_SIZE_FLOAT").value_or(0);
    for (Stack& stack :
         llvm::drop_begin(program.stacks, std::min(firstThread_, program.stacks.size()))) {
      if (stack.entry == kNoFunction) continue;
      if (starter_ != kNoFunction && program.functions[stack.entry].returns) {
        stack.layers.push_back({{{starter_}}});  // it goes on to end the thread
      } else if (starter_ != kNoFunction) {
        stack.layers.push_back(fixedLayer(program.functions[starter_].frame, "z_thread_entry"));
      }
      if (usesFloats[stack.entry] && floatGuard > kSmallestGuard) {
        stack.layers.push_back(fixedLayer(floatGuard - kSmallestGuard, "wider MPU guard"));
      }
      if (const Bytes size = threadLocalSize()) {
        stack.layers.push_back(fixedLayer(size, "thread-local storage"));
      }
    }
  }

 private:
  // The build leaves each Kconfig option as an absolute symbol.
  std::optional<Bytes> option(std::string_view name) const {
    const Symbol* symbol = image_.symbolNamed(name);
    return symbol ? std::optional<Bytes>(static_cast<uint32_t>(symbol->address)) : std::nullopt;
  }

  // The array includes any MPU guard, and the option doesn't.
  std::optional<Bytes> stackSize(const KernelStack& stack) const {
    const Symbol* array = image_.symbolNamed(stack.array);
    if (!array || array->size == 0) return std::nullopt;
    const Bytes size = static_cast<uint32_t>(array->size) / (stack.perProcessor ? processors_ : 1);
    return std::min(size, option(stack.option).value_or(size));
  }

  // It is cut from the top of each thread's stack, with two words that the toolchain reserves.
  Bytes threadLocalSize() const {
    Bytes size = 0;
    for (const char* name : {"__tdata_size", "__tbss_size"}) {
      size += llvm::alignTo(option(name).value_or(0), 8);
    }
    return size == 0 ? 0 : size + 2 * word_;
  }

  std::vector<Task> createdThreads(const Evidence& evidence, const Program& program) const {
    const auto read = [&](const std::vector<Creation>& creations) {
      Task task{.source = "k_thread_create"};
      for (const Creation& creation : creations) {
        if (task.entry != kNoFunction) break;
        task.entry = entryAt(image_, program, constantArgument(creation.call.facts, kEntryWord));
        task.size = constantArgument(creation.call.facts, kSizeWord);
      }
      if (task.entry != kNoFunction) task.name = program.functions[task.entry].name;
      return task;
    };
    Tracer tracer(evidence, program);
    std::vector<Task> tasks = findTasks(tracer, program, functionsNamed(program, kCreators), read);
    // The kernel's loop over the records, which are read on their own.
    std::erase_if(tasks, [&](const Task& task) {
      const Function& caller = program.functions[task.origin.function];
      const auto setsUp = [&](const CallSite& call) {
        return call.address == task.origin.address && !call.indirect() &&
               hasName(program.functions[call.target], kCreators[0]);
      };
      return (hasName(caller, "z_init_static_threads") || hasName(caller, "bg_thread_main")) &&
             llvm::any_of(caller.calls, setsUp);
    });
    return tasks;
  }

  // A size that the kernel passes is better than the array's.
  void addKernelThread(const Program& program, std::initializer_list<std::string_view> entries,
                       const char* name, const KernelStack& stack, std::vector<Task>& tasks) const {
    for (const std::string_view entryName : entries) {
      Task thread{functionNamed(program, entryName), stackSize(stack), name, {}, stack.array};
      if (thread.entry == kNoFunction) continue;
      for (const Task& task : tasks) {
        if (task.entry == thread.entry && task.size) thread.size = task.size;
      }
      if (!thread.size) return;
      std::erase_if(tasks, [&](const Task& task) { return task.entry == thread.entry; });
      tasks.insert(tasks.begin(), thread);
      return;
    }
  }

  // A record's length depends on the release and the configuration, so each is found by its shape.
  void addDefinedThreads(const Program& program, std::vector<Task>& tasks) const {
    std::map<Address, std::string> records;
    for (const Symbol& symbol : image_.symbols) {
      if (symbol.name.starts_with(kRecordPrefix)) {
        records[symbol.address] = symbol.name.substr(kRecordPrefix.size());
      }
    }
    const auto wordAt = [&](Address record, unsigned index) {
      return image_.read(record + index * word_, word_);
    };
    const auto isData = [&](std::optional<Address> address) {
      const Section* section = address ? image_.sectionAt(*address) : nullptr;
      return section && section->writable;
    };
    const Range list =
        rangeBetween(image_, "_static_thread_data_list_start", "_static_thread_data_list_end")
            .value_or(Range());
    for (Address at = list.first; at < list.second; at += word_) {
      if (isData(wordAt(at, 0)) && isData(wordAt(at, kStackWord)) &&
          entryAt(image_, program, wordAt(at, kEntryWord)) != kNoFunction) {
        records.try_emplace(at);
        at += kNameWords[0] * word_;
      }
    }
    for (auto [record, name] : records) {
      for (const unsigned index : kNameWords) {
        if (name.empty() && !isData(wordAt(record, index)))
          name = nameAt(image_, wordAt(record, index));
      }
      Task task{entryAt(image_, program, wordAt(record, kEntryWord)),
                image_.read(record + kSizeWord * word_, 4),
                name,
                {},
                "K_THREAD_DEFINE"};
      if (task.entry == kNoFunction) task.origin = {0, record};
      tasks.push_back(task);
    }
  }

  // Each entry is an argument and a handler.
  void readInterruptTable(Program& program) {
    const Symbol* table = image_.symbolNamed("_sw_isr_table");
    wrapper_ = functionNamed(program, "_isr_wrapper");
    const Section* section = table ? image_.sectionAt(table->address) : nullptr;
    if (!section || wrapper_ == kNoFunction) return;
    // With dynamic interrupts the table is no more than the first state, and the call stays.
    const auto installs = [&](const char* name) {
      return functionNamed(program, name) != kNoFunction;
    };
    if (installs("z_isr_install") || installs("arch_irq_connect_dynamic")) return;
    const Address end =
        std::min(table->address + table->size, section->address + section->bytes.size());
    for (Address at = table->address + word_; at < end; at += 2 * word_) {
      const FunctionId id = entryAt(image_, program, image_.read(at, word_));
      if (id != kNoFunction) handlers_.push_back({id, program.functions[wrapper_].frame});
    }
    if (!handlers_.empty()) cutIndirectCalls(program.functions[wrapper_]);
  }

  const Image& image_;
  unsigned word_;
  Bytes processors_ = 1;
  size_t firstThread_ = 0;
  FunctionId starter_ = kNoFunction;
  FunctionId wrapper_ = kNoFunction;
  std::vector<Statements::Handler> handlers_;
};

}  // namespace

std::unique_ptr<Platform> recogniseZephyr(const Image& image) {
  if (!findVectorTable(image)) return nullptr;
  const bool zephyr = image.symbolNamed("z_interrupt_stacks") || image.symbolNamed("z_main_stack");
  return zephyr ? std::make_unique<Zephyr>(image) : nullptr;
}

}  // namespace stackcheck
