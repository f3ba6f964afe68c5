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
#include "checker/policy/statements.h"

namespace stackcheck {

// What a platform may read besides the Program.
struct Evidence {
  const Image& image;
  // Null if the Program came from Platform::readProgram.
  const CodeMap* code;
  const SourceMap& sources;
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
  // Code pointers that only recovered code shows. If any is new, frames are recovered again.
  virtual std::vector<Address> moreEntries(const Evidence&, const Program&) { return {}; }
  // Runs once frames are recovered, before indirect calls have targets.
  virtual void addHints(const Evidence&, const Program&, PointerHints&) {}
  // Adds stacks, limits, traits and assumptions, and settles the causes that it can explain.
  virtual void refine(const Evidence&, Program&) = 0;
  // Runs after the policy, and adds what an RTOS knows to what the user has stated.
  virtual void addStatements(const Evidence&, const Program&, Statements&) {}
  // Runs when the call graph is final: adds what lands on top of each stack.
  virtual void addLayers(const Evidence&, const Statements&, Program&) {}
};

// The platforms that recognise the image: the processor first, then what runs on it.
std::vector<std::unique_ptr<Platform>> recognisePlatforms(const Image& image);

}  // namespace stackcheck
