#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/model/units.h"

namespace stackcheck {

// What the user or an RTOS states about a firmware's threads and interrupts, for the processor's
// platform to turn into layers.
struct Statements {
  // A stack that a rule added, or that handlers run on.
  struct Thread {
    size_t stack = 0;  // an index into Program::stacks
    // What a task switch saves on it, besides the processor's own exception frame.
    std::optional<Bytes> context;
    // Handlers run on it too.
    bool interrupts = false;
  };
  struct Handler {
    FunctionId function = kNoFunction;
    // The frame of the dispatcher that calls it.
    Bytes dispatch = 0;
  };
  // Handlers on one level don't preempt each other.
  struct Level {
    std::vector<FunctionId> handlers;
    // Where to report that one of them is no handler. Empty if that is no error.
    std::string place;
  };

  std::vector<Thread> threads;
  // Those that no vector in the image names.
  std::vector<Handler> handlers;
  // The user has listed every handler that is installed at run time.
  bool handlersComplete = false;
  std::vector<Level> levels;
  // The most interrupt handlers that are active at once.
  std::optional<size_t> nesting;

  // Whether a task switch saves registers on the task's stack. Unset if no RTOS is known.
  std::optional<bool> registersSavedOnStack;
  // Cortex-M: SysTick and PendSV have one priority.
  bool tickSharesSwitchLevel = false;
  // RISC-V: a trap handler may enable interrupts.
  bool nestsTraps = true;
};

}  // namespace stackcheck
