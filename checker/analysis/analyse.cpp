#include "checker/analysis/analyse.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "checker/analysis/load.h"
#include "checker/analysis/stacks.h"
#include "checker/image/debug_info.h"
#include "checker/platform/call_graph.h"
#include "checker/platform/firmware.h"
#include "checker/platform/go/go.h"
#include "checker/platform/tasks.h"
#include "checker/policy/apply.h"
#include "checker/policy/markers.h"
#include "checker/policy/suggest.h"
#include "checker/solve/solve.h"
#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using Platforms = std::vector<std::unique_ptr<Platform>>;

// Prints how long each stage took, if STACKCHECK_TIMES is set.
class StageTimer {
 public:
  void finished(const char* stage) {
    if (!enabled_) return;
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double, std::milli> time = now - std::exchange(start_, now);
    std::fprintf(stderr, "%-10s %10.2f ms\n", stage, time.count());
  }

 private:
  bool enabled_ = std::getenv("STACKCHECK_TIMES") != nullptr;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The source map reads the image for as long as a report asks for lines.
struct LoadedImage {
  Image image;
  std::shared_ptr<const LineMap> lines;
  std::vector<std::string> entryNames;
};

std::shared_ptr<const LoadedImage> load(const Request& request, const Policy& policy) {
  std::vector<std::string> entryNames;
  for (const Request::Entry& entry : request.entries) entryNames.push_back(entry.name);
  for (const StackRule& rule : policy.stacks) entryNames.push_back(rule.entry.text);
  auto loaded = std::make_shared<LoadedImage>();
  loaded->image = loadImage(request.inputs, entryNames);
  loaded->lines = makeGoSourceMap(loaded->image);
  if (!loaded->lines) loaded->lines = makeSourceMap(loaded->image);
  loaded->entryNames = std::move(entryNames);
  return loaded;
}

void addMarkers(const Image& image, Policy& policy) {
  for (const Module& module : image.modules) {
    for (const Module::Unloaded& section : module.unloaded) {
      if (section.name != kMarkerSection) continue;
      readMarkers(llvm::toStringRef({section.bytes.data(), section.bytes.size()}), module.path,
                  policy);
    }
  }
}

Recovery recover(const LoadedImage& loaded, const Platforms& platforms,
                 std::vector<Address> entries) {
  const Image& image = loaded.image;
  for (const auto& platform : platforms) llvm::append_range(entries, platform->entries());
  Recovery recovery = recoverFrames(image, entries);
  const size_t known = entries.size();
  const Evidence evidence{image, recovery.code.get(), *loaded.lines};
  for (const auto& platform : platforms) {
    for (const Address entry : platform->moreEntries(evidence, recovery.program)) {
      if (functionPointedTo(image, recovery.program, entry) == kNoFunction)
        entries.push_back(entry);
    }
  }
  if (entries.size() > known) recovery = recoverFrames(image, entries);
  return recovery;
}

std::vector<FunctionId> namedEntries(const LoadedImage& loaded, const Program& program) {
  std::vector<FunctionId> entries;
  if (loaded.entryNames.empty()) return entries;
  const FunctionNames names(program, *loaded.lines, loaded.image.target.machine);
  for (const std::string& name : loaded.entryNames)
    llvm::append_range(entries, names.find(name).functions);
  return entries;
}

Recovery buildProgram(const LoadedImage& loaded, const Platforms& platforms, StageTimer& timer) {
  for (const auto& platform : platforms) {
    if (auto program = platform->readProgram(loaded.image)) {
      timer.finished("frames");
      return {std::move(*program)};
    }
  }
  const auto types = makeDebugTypes(loaded.image);
  for (std::vector<Address> fixedTargets;;) {
    Recovery recovery = recover(loaded, platforms, fixedTargets);
    timer.finished("frames");
    const Evidence evidence{loaded.image, recovery.code.get(), *loaded.lines};
    PointerHints hints{.entries = namedEntries(loaded, recovery.program)};
    for (const auto& platform : platforms) platform->addHints(evidence, recovery.program, hints);
    const std::vector<Address> missing =
        resolveIndirectCalls(*recovery.code, *types, hints, recovery.program);
    timer.finished("pointers");
    if (missing.empty()) return recovery;
    llvm::append_range(fixedTargets, missing);
  }
}

void describe(const Request& request, const Image& image, Program& program) {
  program.name = llvm::join(request.inputs, " ");
  if (!llvm::is_contained(program.traits, image.target.description)) {
    program.traits.insert(program.traits.begin(), image.target.description);
  }
  for (const std::string& assumption : image.assumptions) program.assume(assumption);
  if (request.policyFile)
    program.notes.push_back("Read the policy in " + *request.policyFile + ".");
}

bool hasMainStack(const Program& program) {
  return !program.stacks.empty() && (program.stacks[0].name == kMainStackName ||
                                     program.stacks[0].name == kInterruptStackName);
}

// With no processor's platform, a stated context is all that lands on a stack.
void addStatedContexts(const Policy& policy, const Statements& statements, Program& program) {
  if (policy.interrupts && !policy.interrupts->optional) {
    throw InputError(policy.interrupts->file + ":" + std::to_string(policy.interrupts->line),
                     "there is no vector table or trap handler in " + program.name);
  }
  for (const Statements::Thread& thread : statements.threads) {
    if (thread.context) {
      program.stacks[thread.stack].layers.push_back(fixedLayer(*thread.context, "saved context"));
    }
  }
}

void keepStacks(const std::vector<size_t>& chosen, Program& program) {
  std::vector<Stack> kept;
  for (const size_t index : chosen) kept.push_back(std::move(program.stacks[index]));
  program.stacks = std::move(kept);
}

}  // namespace

Analysis analyse(const Request& request) {
  StageTimer timer;
  Policy policy;
  if (request.policyFile) {
    policy = parsePolicy(readTextFile(*request.policyFile), {.file = *request.policyFile});
  }
  const std::shared_ptr<const LoadedImage> loaded = load(request, policy);
  const Image& image = loaded->image;
  const LineMap& lines = *loaded->lines;
  addMarkers(image, policy);
  const Platforms platforms = recognisePlatforms(image);
  timer.finished("load");

  auto [program, code] = buildProgram(*loaded, platforms, timer);
  const Evidence evidence{image, code.get(), lines};
  describe(request, image, program);
  for (const auto& platform : platforms) platform->refine(evidence, program);
  if (program.stacks.empty() && request.entries.empty()) addDefaultStacks(image, program);
  const bool firmware = hasMainStack(program);
  timer.finished("platforms");

  const FunctionNames names(program, lines, image.target.machine);
  Statements statements = applyPolicy(policy, image, lines, names, program);
  if (!firmware) addStatedContexts(policy, statements, program);
  const std::vector<size_t> chosen = chooseStacks(request, names, program);
  for (const auto& platform : platforms) platform->addStatements(evidence, program, statements);
  for (const auto& platform : platforms) platform->addLayers(evidence, statements, program);
  keepStacks(chosen, program);
  timer.finished("policy");

  Result result = solve(program);
  timer.finished("solve");
  suggestRules(program, lines, names, result.causes);
  timer.finished("rules");
  return {std::move(program), std::move(result), {loaded, &lines}};
}

}  // namespace stackcheck
