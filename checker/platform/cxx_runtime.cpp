// The layouts of type_info are those of the Itanium C++ ABI, section 2.9.5. After a vtable pointer
// and a name:
//
//   __si_class_type_info    the base
//   __vmi_class_type_info   32-bit flags, a 32-bit count, then each base and its offset
#include "checker/platform/cxx_runtime.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

#include "checker/platform/call_graph.h"
#include "checker/platform/tasks.h"
#include "checker/policy/apply.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

// Past either, the data is taken to be no hierarchy, and the recursion stays a question.
constexpr int64_t kMostLevels = 64;
constexpr uint64_t kMostBases = 1024;

using Bases = std::map<Address, std::vector<Address>>;

Bases readBases(const Image& image) {
  const unsigned word = image.target.wordSize();
  const auto vtablePointer = [&](std::string_view name) {
    const Symbol* table = image.symbolNamed(name);
    return table ? std::optional(table->address + 2 * word) : std::nullopt;
  };
  const auto single = vtablePointer("_ZTVN10__cxxabiv120__si_class_type_infoE");
  const auto multiple = vtablePointer("_ZTVN10__cxxabiv121__vmi_class_type_infoE");
  Bases bases;
  if (!single && !multiple) return bases;
  for (const Section& section : image.sections) {
    const Address end = section.address + section.bytes.size();
    for (Address at = section.address / word * word; at < end; at += word) {
      const auto first = image.read(at, word);
      if (!first) continue;
      if (first == single) bases[at] = {image.read(at + 2 * word, word).value_or(0)};
      if (first != multiple) continue;
      const uint64_t count = std::min(image.read(at + 2 * word + 4, 4).value_or(0), kMostBases);
      for (uint64_t base = 1; base <= count; ++base) {
        bases[at].push_back(image.read(at + 8 + 2 * word * base, word).value_or(0));
      }
    }
  }
  return bases;
}

// Each round takes away the classes whose bases are all gone.
std::optional<int64_t> countLevels(Bases bases) {
  for (int64_t levels = 0; levels <= kMostLevels; ++levels) {
    if (bases.empty()) return levels;
    Bases derived = bases;
    std::erase_if(derived, [&](const auto& entry) {
      return llvm::none_of(entry.second, [&](Address base) { return bases.contains(base); });
    });
    bases = std::move(derived);
  }
  return std::nullopt;
}

bool walksBases(const Function& function) {
  return function.name.starts_with("_ZNK10__cxxabiv120__si_class_type_info") ||
         function.name.starts_with("_ZNK10__cxxabiv121__vmi_class_type_info");
}

struct Callback {
  std::string_view caller;
  std::array<std::string_view, 2> setters;
  unsigned argument;
  // Holds the default.
  std::string_view variable;
};

constexpr Callback kCallbacks[] = {
    {"_ZL23__gxx_exception_cleanup19_Unwind_Reason_CodeP21_Unwind_Control_Block",
     {"__cxa_throw", "__cxa_init_primary_exception"},
     2},
    {"_ZN10__cxxabiv111__terminateEPFvvE",
     {"_ZSt13set_terminatePFvvE"},
     0,
     "_ZN10__cxxabiv119__terminate_handlerE"},
    {"_ZN10__cxxabiv112__unexpectedEPFvvE",
     {"_ZSt14set_unexpectedPFvvE"},
     0,
     "_ZN10__cxxabiv120__unexpected_handlerE"}};

// Nothing, unless each is a constant.
std::optional<std::set<FunctionId>> targetsOf(const Callback& callback, const Image& image,
                                              const Program& program, Tracer& tracer) {
  std::vector<std::optional<uint64_t>> pointers;
  if (!callback.variable.empty()) {
    const Symbol* variable = image.symbolNamed(callback.variable);
    if (!variable) return std::nullopt;
    pointers.push_back(image.read(variable->address, image.target.wordSize()));
  }
  const auto passed = [&](const Route& route) {
    return constantArgument(route.back().facts, callback.argument);
  };
  for (const FunctionId setter : functionsNamed(program, callback.setters)) {
    if (program.functions[setter].addressTaken) return std::nullopt;
    for (const Site& site : tracer.directCallsOf(setter)) {
      for (const Route& route : tracer.routesTo(site, std::not_fn(passed))) {
        pointers.push_back(passed(route));
      }
    }
  }
  std::set<FunctionId> targets;
  for (const auto pointer : pointers) {
    if (pointer != 0u) targets.insert(entryAt(image, program, pointer));
  }
  return targets.contains(kNoFunction) ? std::nullopt : std::optional(targets);
}

}  // namespace

void resolveCallsOfExceptions(const Evidence& evidence, Program& program) {
  Tracer tracer(evidence, program);
  for (const Callback& callback : kCallbacks) {
    const FunctionId caller = functionNamed(program, callback.caller);
    if (caller == kNoFunction) continue;
    const auto targets = targetsOf(callback, evidence.image, program, tracer);
    if (!targets) continue;
    for (CallSite& call : program.functions[caller].calls) {
      if (call.indirect()) call.targets = program.targetSets.size();
    }
    program.targetSets.push_back({{targets->begin(), targets->end()}, Method::Flow});
    settle(program.functions[caller], CauseKind::Indirect);
  }
}

void boundWalksOfClasses(const Image& image, Program& program) {
  const std::optional<int64_t> levels = countLevels(readBases(image));
  if (levels.value_or(0) == 0) return;
  for (Function& function : program.functions) {
    if (walksBases(function)) function.recursionDepth = *levels;
  }
  program.assume("libstdc++: a catch or a dynamic_cast walks at most " + counted(*levels, "level") +
                 " of bases, as the deepest class in the image has.");
}

}  // namespace stackcheck
