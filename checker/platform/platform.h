// A platform knows where an image's stacks and limits come from, and what lands on those stacks
// besides calls. Several may apply at once, such as a processor and an RTOS.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "checker/frames/recover.h"
#include "checker/image/image.h"
#include "checker/model/program.h"
#include "checker/model/source_map.h"
#include "checker/pointers/resolve.h"

namespace stackcheck {

// What a platform may read besides the Program.
struct Subject {
  const Image& image;
  // Null if the Program came from Platform::readProgram.
  const CodeMap* code;
  const SourceMap& sources;
};

// What the user has said about a firmware's threads and interrupts.
struct Statements {
  // A stack that a rule added.
  struct Thread {
    size_t stack = 0;  // an index into Program::stacks
    // All that a task switch saves on it.
    std::optional<Bytes> context;
    // Handlers run on it too.
    bool interrupts = false;
  };
  std::vector<Thread> threads;
  // Handlers on one level don't preempt each other.
  std::vector<std::vector<FunctionId>> interruptLevels;
};

// The steps are called in the order in which they stand here, each on every platform in turn.
class Platform {
 public:
  virtual ~Platform() = default;

  // For an image with function tables of its own: the Program, in place of recovered frames and
  // resolved pointers.
  virtual std::optional<Program> readProgram(const Image&) { return std::nullopt; }
  // Code pointers that symbols may not name, with their Thumb bit.
  virtual std::vector<Address> entries() const { return {}; }
  // Runs once frames are recovered, before indirect calls have targets.
  virtual void addHints(const Subject&, const Program&, PointerHints&) {}
  // Adds stacks, limits, traits and assumptions, and settles the causes that it can explain.
  virtual void refine(const Subject&, Program&) = 0;
  // Runs after the policy, when the call graph is final: adds what lands on top of each stack.
  virtual void addLayers(const Subject&, const Statements&, Program&) {}
};

// The platforms that recognise the image: the processor first, then what runs on it.
std::vector<std::unique_ptr<Platform>> recognisePlatforms(const Image& image);

}  // namespace stackcheck
