#include "checker/platform/cmsis_rtos.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "checker/platform/limits.h"
#include "checker/support/names.h"

namespace stackcheck {
namespace {

constexpr unsigned kNameOffset = 0;
constexpr unsigned kStackOffset = 16;
constexpr unsigned kSizeOffset = 20;

}  // namespace

// Link-time optimisation drops `data` if it is always null. GCC renames the function, Clang
// doesn't.
bool ThreadAttributes::droppedData(const Function& creator) {
  const FunctionId id = program_.functionAt(creator.address);
  for (const CallFacts& call : tracer_.factsIn(id).calls) {
    const KnownValue passed = call.arguments[3];
    if (passed.kind == KnownValue::Argument && passed.number == 1) return false;
  }
  const auto passesAttributesSecond = [&](const Site& site) {
    return llvm::any_of(tracer_.factsIn(site.function).calls, [&](const CallFacts& call) {
      return call.address == site.address && call.arguments[2].kind == KnownValue::Unknown &&
             constantArgument(call, 1) > 0u;
    });
  };
  return withoutCloneSuffix(creator.name) != creator.name ||
         llvm::any_of(tracer_.directCallsOf(id), passesAttributesSecond);
}

std::optional<uint64_t> ThreadAttributes::field(const Hop& call, KnownValue pointer,
                                                unsigned offset) {
  if (pointer.kind == KnownValue::StackAddress) {
    const auto slot = call.facts.frame.find(static_cast<int64_t>(pointer.number) + offset);
    return slot == call.facts.frame.end() ? std::nullopt : constantOf(slot->second);
  }
  if (pointer.kind != KnownValue::Constant) return std::nullopt;
  const Address address = pointer.number + offset;
  if (const auto value = image_.readConstant(address, 4)) return value;
  std::set<std::optional<uint64_t>> stored;
  for (const StoreFacts& store : tracer_.factsIn(call.function).stores) {
    if (constantOf(store.target) == address) stored.insert(constantOf(store.value));
  }
  readWritable_ = true;
  if (!stored.empty()) return *stored.begin();  // unknown, or else the smallest
  // A variable that starts as zeros is filled in by code that isn't seen here.
  const auto first = image_.read(address, 4);
  return offset == kSizeOffset && first == 0u ? std::nullopt : first;
}

bool ThreadAttributes::read(const Function& creator, const Hop& call, Task& task,
                            std::optional<Bytes>& room) {
  if (call.facts.arguments.size() < 3) return false;
  const bool shifted = droppedData(creator);
  const KnownValue pointer = call.facts.arguments[shifted ? 1 : 2];
  if (constantOf(pointer) == 0u) return true;
  task.name = nameAt(image_, field(call, pointer, kNameOffset));
  const auto size = field(call, pointer, kSizeOffset);
  if (!size) return false;
  room = roomAt(image_, field(call, pointer, kStackOffset));
  if (*size > 0) task.size = *size & ~uint64_t{3};
  return true;
}

}  // namespace stackcheck
