// The Pico SDK's second core, which multicore_launch_core1(entry) starts on a stack of its own. It
// shares the first core's vector table.
#include <llvm/ADT/STLExtras.h>

#include "checker/platform/call_graph.h"
#include "checker/platform/firmware.h"
#include "checker/platform/tasks.h"

namespace stackcheck {
namespace {

// The SDK starts the core with three words on its stack, and calls the entry from a wrapper.
constexpr Bytes kLaunchFrame = 16;

class Pico : public Platform {
 public:
  explicit Pico(Bytes size) : size_(size) {}

  void refine(const Evidence& evidence, Program& program) override {
    const FunctionId launch = functionNamed(program, "multicore_launch_core1");
    if (launch == kNoFunction) return;
    Tracer tracer(evidence, program);
    const auto read = [&](const std::vector<Creation>& creations) {
      const FunctionId entry =
          entryAt(evidence.image, program, constantArgument(creations[0].call.facts, 0));
      return Task{entry, size_, "core 1", {}, "__StackOneTop - __StackOneBottom, launched"};
    };
    const size_t first = program.stacks.size();
    addTasks(evidence, findTasks(tracer, program, {launch}, read), program);
    for (Stack& stack : llvm::drop_begin(program.stacks, first)) {
      if (stack.entry == kNoFunction) continue;
      entries_.push_back(stack.entry);
      stack.layers.push_back(fixedLayer(kLaunchFrame, "launch of the core"));
    }
  }

  void addStatements(const Evidence&, const Program& program, Statements& statements) override {
    for (const auto& [index, stack] : llvm::enumerate(program.stacks)) {
      if (llvm::is_contained(entries_, stack.entry)) {
        statements.threads.push_back({.stack = index, .interrupts = true});
      }
    }
  }

 private:
  Bytes size_;
  std::vector<FunctionId> entries_;
};

}  // namespace

std::unique_ptr<Platform> recognisePico(const Image& image) {
  const Symbol* top = image.target.cortexM ? image.symbolNamed("__StackOneTop") : nullptr;
  const Symbol* bottom = top ? image.symbolNamed("__StackOneBottom") : nullptr;
  if (!bottom || bottom->address >= top->address) return nullptr;
  return std::make_unique<Pico>(top->address - bottom->address);
}

}  // namespace stackcheck
