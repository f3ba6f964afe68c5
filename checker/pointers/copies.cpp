// Copies of memory, which keep each field in its place where they can. A copy from one argument to
// another is followed at each call.

#include <llvm/Support/MathExtras.h>

#include "checker/pointers/program_flow.h"

namespace stackcheck {
namespace {

// A copy mixes the fields that lie past this many words.
constexpr int64_t kMostCopiedWords = 64;

}  // namespace

void ProgramFlow::copyWords(const Term& to, const FlowGraph::Lazy& from, int64_t begin,
                            int64_t end) {
  for (int64_t offset = begin; offset < end; offset += abi_.wordSize) {
    copyPiece(to, from, {offset},
              static_cast<unsigned>(std::min<int64_t>(abi_.wordSize, end - offset)));
  }
}

void ProgramFlow::copyPiece(const Term& to, const FlowGraph::Lazy& from, const Step& step,
                            unsigned size) {
  graph_.store(to.moved(step), size, [this, from, step, size] {
    const NodeId node = graph_.addNode();
    graph_.load(from().moved(step), size, node);
    return Term{node};
  });
}

void ProgramFlow::copy(const Term& to, const FlowGraph::Lazy& from, Range length) {
  const int64_t word = abi_.wordSize;
  const int64_t longest = kMostCopiedWords * word;
  if (length.low >= 0 && length.high <= longest) return copyWords(to, from, 0, length.high);
  // Whatever its length, a copy from a variable ends with that variable.
  const NodeId exact = graph_.addNode();
  const NodeId others = graph_.addNode();
  const FlowGraph::Lazy fromExact = [exact] { return Term{exact}; };
  copyPiece(to, [others] { return Term{others}; }, {0, 1}, word);
  graph_.defer([=, this] {
    graph_.watch(from(), [=, this, copied = int64_t{0}](const Location& source) mutable {
      if (source.kind != Pointee::Data || !isWhole(source) || source.stride != 0 ||
          source.offset % word != 0 || !graph_.isSmall())
        return graph_.add(others, source);
      graph_.add(exact, source);
      const Object& object = objects_[source.id];
      const int64_t left =
          object.kind == Object::Unbounded ? kNoHigh / 2 : object.size - source.offset;
      if (left <= copied) return;
      const int64_t end = std::min<int64_t>(llvm::alignTo(left, word), longest);
      copyWords(to, fromExact, copied, end);
      if (left > longest) copyPiece(to, fromExact, {longest, 1}, word);
      copied = left > longest ? kNoHigh : end;
    });
  });
}

std::optional<ProgramFlow::Port> ProgramFlow::portHolding(FunctionId function,
                                                          const Value& value) const {
  if (value.stride == 0) return std::nullopt;
  if (std::ranges::contains(abi_.arguments, value.id)) return value.id;
  const Definition* load = bodies_[function].trace.definitionOf(value);
  if (load == nullptr || load->kind != Definition::Load || load->remembers ||
      !load->a.isStackSlot())
    return std::nullopt;
  const int64_t offset = load->a.lowPlus(load->offset);
  return offset >= 0 && offset < kLowestPointer ? std::optional(kStackWord + offset / abi_.wordSize)
                                                : std::nullopt;
}

// Only direct calls reach it, and few enough that its work can be repeated for each.
bool ProgramFlow::hasFewCallers(FunctionId function) const {
  constexpr size_t kMostCalls = 256;
  const Callee& callee = callees_[function];
  return callee.directCalls > 1 && callee.directCalls <= kMostCalls && !callee.strangers &&
         !program_.functions[function].addressTaken &&
         !std::ranges::contains(hints_.entries, function);
}

bool ProgramFlow::leaveToCallers(FunctionId function, const StoreEvent& store) {
  constexpr size_t kMostStores = 16;
  if (store.size != abi_.wordSize || store.flags != 0 || !hasFewCallers(function) ||
      callees_[function].stores.size() == kMostStores)
    return false;
  const std::optional<Port> to = portHolding(function, store.base);
  std::optional<Port> from = portHolding(function, store.value);
  const Definition* load =
      from || store.value.stride == 0 ? nullptr : bodies_[function].trace.definitionOf(store.value);
  if (load != nullptr && load->kind == Definition::Load && load->size == store.size &&
      !load->threadLocal && load->offset < kLowestPointer)
    from = portHolding(function, load->a);
  if (!to || !from || store.offset >= kLowestPointer) return false;
  callees_[function].stores.push_back({&store, *to, *from, load});
  return true;
}

void ProgramFlow::storeAt(CallId call, FunctionId callee, const ArgumentStore& what) {
  graph_.store(
      passed(argument(call, what.to)).moved({what.store->offset}), abi_.wordSize, [=, this] {
        const Term given = argument(call, what.from);
        if (what.load == nullptr) return noteStored(callee, *what.store, given.crossed(kPassed));
        const NodeId value = graph_.addNode();
        loads_.insert(value,
                      {callee, what.load->at, what.load->reg, what.load->a, what.load->offset});
        graph_.load(passed(given).moved({what.load->offset}), abi_.wordSize, value);
        return noteStored(callee, *what.store, {value});
      });
}

void ProgramFlow::addCopyLoop(FunctionId function, const CopyLoop& loop) {
  const std::optional<Port> to = portHolding(function, loop.to.base);
  const std::optional<Port> from = portHolding(function, loop.from.base);
  if (to && from && hasFewCallers(function))
    return callees_[function].copies.push_back({*to, loop.to.offset, *from, loop.from.offset});
  copy(passed(addressOf(function, loop.to.base, {loop.to.offset})),
       [this, function, start = loop.from] {
         return passed(addressOf(function, start.base, {start.offset}));
       },
       {});
}

void ProgramFlow::copyAt(CallId call, const ArgumentCopy& what, Range length) {
  copy(
      passed(argument(call, what.to)).moved({what.toOffset}),
      [=, this] { return passed(argument(call, what.from)).moved({what.fromOffset}); }, length);
}

}  // namespace stackcheck
