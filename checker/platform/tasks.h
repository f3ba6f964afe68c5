// What every RTOS's platform needs to turn task creations into stacks.
#pragma once

#include <string>
#include <vector>

#include "checker/platform/tracer.h"

namespace stackcheck {

// What is known of one task.
struct Task {
  FunctionId entry = kNoFunction;
  std::optional<Bytes> size;
  std::string name;
  // The call that gives these values.
  Site origin;
  // What gave the size: "xTaskCreate".
  std::string source;

  unsigned ignorance() const {
    return (entry == kNoFunction ? 4 : 0) + (size ? 0 : 2) + name.empty();
  }
};

// The function that a value points to, or kNoFunction.
FunctionId entryAt(const Image& image, const Program& program, std::optional<uint64_t> pointer);
// The printable text that a value points to when the program starts, or else nothing.
std::string nameAt(const Image& image, std::optional<uint64_t> pointer);

// One call of a function that creates tasks.
struct Creation {
  const Function& creator;
  const Hop& call;
};

// Reads a task from every route to a call of one of the `creators`. They may call each other, so
// the reader gets each such call on the route, outermost first.
using TaskReader = std::function<Task(const std::vector<Creation>&)>;
std::vector<Task> findTasks(Tracer& tracer, const Program& program,
                            const std::vector<FunctionId>& creators, const TaskReader& read);

// Adds a stack for each distinct task, with a cause if its entry or size is unknown.
void addTasks(const Evidence& evidence, const std::vector<Task>& tasks, Program& program);

// A layer that always takes these bytes.
Layer fixedLayer(Bytes bytes, std::string name);

}  // namespace stackcheck
