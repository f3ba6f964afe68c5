#include "checker/platform/tasks.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>

#include "checker/platform/call_graph.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kLongestName = 64;
// Above any task's own ignorance, so that a route goes on until it leaves the kernel.
constexpr unsigned kInsideKernel = 8;

std::string placeOf(const Evidence& evidence, const Program& program, Site site) {
  if (site.function == kNoFunction) return "";
  // A kernel's header may wrap the call in an inline function.
  for (const SourceLocation& place : evidence.sources.inlinedAt(site.address)) {
    if (!place || place.file.ends_with(".h")) continue;
    return " at " + std::string(baseName(place.file)) + ":" + std::to_string(place.line);
  }
  return " in " + qualifiedName(program.functions[site.function].name);
}

}  // namespace

FunctionId entryAt(const Image& image, const Program& program, std::optional<uint64_t> pointer) {
  if (!pointer || *pointer == 0 || (image.target.cortexM && *pointer % 2 == 0)) return kNoFunction;
  return functionPointedTo(image, program, *pointer);
}

std::string nameAt(const Image& image, std::optional<uint64_t> pointer) {
  std::string name;
  while (pointer && *pointer != 0 && name.size() < kLongestName) {
    const auto byte = image.read(*pointer + name.size(), 1);
    if (byte == 0u) return name;
    if (!byte || (*byte < 0x80 && !llvm::isPrint(static_cast<char>(*byte)))) break;
    name += static_cast<char>(*byte);
  }
  return "";
}

std::vector<Task> findTasks(Tracer& tracer, const Program& program,
                            const std::vector<FunctionId>& creators, const TaskReader& read) {
  const auto isCreator = [&](FunctionId id) { return llvm::is_contained(creators, id); };
  std::vector<Task> tasks;
  for (const FunctionId creator : creators) {
    const Function& function = program.functions[creator];
    const auto callsAnother = [&](const CallSite& call) {
      return call.target != creator && isCreator(call.target);
    };
    if (tracer.calledThroughPointer(creator))
      tasks.push_back({.origin = {creator, function.address}});
    // Routes to the innermost creator pass through the others, whatever their clones have dropped.
    if (llvm::any_of(function.calls, callsAnother)) continue;
    const auto readRoute = [&](const Route& route) {
      std::vector<Creation> creations;
      for (const auto& [index, hop] : llvm::enumerate(route)) {
        const FunctionId callee = index + 1 < route.size() ? route[index + 1].function : creator;
        if (isCreator(callee)) creations.push_back({program.functions[callee], hop});
      }
      return read(creations);
    };
    const auto ignorance = [&](const Route& route) {
      return readRoute(route).ignorance() + (isCreator(route[0].function) ? kInsideKernel : 0);
    };
    for (const Site& site : tracer.directCallsOf(creator)) {
      for (const Route& route : tracer.routesTo(site, ignorance)) {
        tasks.push_back(readRoute(route));
        tasks.back().origin = {route[0].function, route[0].facts.address};
      }
    }
  }
  llvm::stable_sort(tasks, [](const Task& one, const Task& other) {
    return one.origin.address < other.origin.address;
  });
  return tasks;
}

void addTasks(const Evidence& evidence, const std::vector<Task>& tasks, Program& program) {
  std::set<std::tuple<FunctionId, std::optional<Bytes>, std::string, Address>> added;
  for (const Task& task : tasks) {
    const bool found = task.entry != kNoFunction;
    if (!added.emplace(task.entry, task.size, task.name, found ? 0 : task.origin.address).second) {
      continue;
    }
    const std::string place = placeOf(evidence, program, task.origin);
    Stack stack{.name = task.name, .entry = task.entry, .limit = task.size};
    if (stack.name.empty())
      stack.name = found ? program.functions[task.entry].name : "task" + place;
    if (task.size) stack.limitSource = task.source + place;
    if (!found || !task.size) {
      const bool created = task.origin.function != kNoFunction;
      stack.causes.push_back(
          {CauseKind::Task, created ? task.origin.function : task.entry,
           created ? task.origin.address : program.functions[task.entry].address,
           !created ? "looks like a task, but no call that creates it can be found"
           : found
               ? "creates the task " + printable(stack.name) + " with a size that isn't constant"
               : "creates a task whose entry function isn't constant"});
    }
    program.stacks.push_back(std::move(stack));
  }
}

Layer fixedLayer(Bytes bytes, std::string name) {
  return {{{kNoFunction, bytes, std::move(name)}}};
}

}  // namespace stackcheck
