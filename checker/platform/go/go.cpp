#include "checker/platform/go/go.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <climits>

#include "checker/isa/abi.h"
#include "checker/platform/go/functions.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

// What a function that splits leaves free below its frame: abi.StackNosplitBase.
constexpr Bytes kNosplitBase = 800;
constexpr Bytes kStackSmall = 128;
// arm64 saves the frame pointer below the stack pointer.
constexpr Bytes kFramePointerSlot = 8;

// The 26 of "go1.26.3", which follows the header of the build info and a length byte.
std::optional<int> minorVersion(const Image& image) {
  constexpr size_t kVersionOffset = 33;
  const Section* info = image.sectionNamed(".go.buildinfo");
  if (info == nullptr) return std::nullopt;
  llvm::StringRef text = llvm::StringRef(asText(info->bytes)).substr(kVersionOffset);
  int minor = 0;
  if (!text.consume_front("go1.") || text.consumeInteger(10, minor)) return std::nullopt;
  return minor;
}

// As each release's cmd/internal/objabi/stack.go has it.
Bytes nosplitLimit(int minor, bool race, bool openBsd) {
  if (minor == 20 && race) return 2 * kNosplitBase + kStackSmall;
  return kNosplitBase * (1 + (race && minor > 20) + (openBsd && minor >= 24));
}

// Enough nosplit functions that every other one lies below them: those that no nosplit function
// calls, and one of each cycle that those don't reach.
std::vector<FunctionId> chainStarts(const Program& program) {
  const auto count = static_cast<FunctionId>(program.functions.size());
  std::vector<bool> called(count);
  for (const Function& function : program.functions) {
    for (const CallSite& call : function.calls) {
      if (!call.indirect()) called[call.target] = true;
    }
  }
  std::vector<FunctionId> starts;
  std::vector<bool> covered(count);
  for (const bool wantCalled : {false, true}) {
    for (FunctionId id = 0; id < count; ++id) {
      if (called[id] != wantCalled || covered[id] || program.functions[id].checkCost) continue;
      starts.push_back(id);
      covered[id] = true;
      for (std::vector pending{id}; !pending.empty();) {
        const Function& caller = program.functions[pending.back()];
        pending.pop_back();
        for (const CallSite& call : caller.calls) {
          if (call.indirect() || covered[call.target]) continue;
          covered[call.target] = true;
          pending.push_back(call.target);
        }
      }
    }
  }
  return starts;
}

class Go : public Platform {
 public:
  explicit Go(go::FunctionTable table) : table_(std::move(table)) {}

  std::optional<Program> readProgram(const Image& image) override {
    return go::readFunctions(image, table_);
  }

  void refine(const Evidence& evidence, Program& program) override {
    const Target& target = evidence.image.target;
    const bool race = has("runtime.racecall");
    const std::optional<int> minor = minorVersion(evidence.image);
    // A development build, or a file with no section names, gets the rules of the newest release.
    const Bytes whole = nosplitLimit(minor.value_or(INT_MAX), race, has("runtime.thrsleep"));
    const Bytes reserved =
        target.machine == Machine::AArch64 ? kFramePointerSlot : abiOf(target).callPush();
    std::string source = "Go's nosplit limit of " + std::to_string(whole);
    if (reserved != 0) source += ", less " + std::to_string(reserved);
    for (const FunctionId id : chainStarts(program)) {
      program.stacks.push_back({program.functions[id].name, id, whole - reserved, source});
    }
    program.traits.push_back(minor ? "Go 1." + std::to_string(*minor) : "Go");
    if (race) program.traits.emplace_back("race detector");
    program.assume("Indirect calls and jumps reach functions that split the stack.");
    if (has("crosscall2")) {
      program.assume("C code runs on the system stack, and is no part of a nosplit chain.");
    }
  }

 private:
  bool has(std::string_view name) const {
    return std::ranges::find(table_.entries(), name, &go::TableEntry::name) !=
           table_.entries().end();
  }

  go::FunctionTable table_;
};

class GoLines : public LineMap {
 public:
  explicit GoLines(go::FunctionTable table) : table_(std::move(table)) {}

  SourceLocation locate(Address address) const override {
    try {
      return table_.locate(address);
    } catch (const InputError&) {
      // As with DWARF, damage to what only labels a report gives no answer.
      return {};
    }
  }

 private:
  go::FunctionTable table_;
};

}  // namespace

std::shared_ptr<const LineMap> makeGoSourceMap(const Image& image) {
  std::optional<go::FunctionTable> table = go::FunctionTable::find(image);
  return table ? std::make_shared<GoLines>(std::move(*table)) : nullptr;
}

std::unique_ptr<Platform> recogniseGo(const Image& image) {
  std::optional<go::FunctionTable> table = go::FunctionTable::find(image);
  return table ? std::make_unique<Go>(std::move(*table)) : nullptr;
}

}  // namespace stackcheck
