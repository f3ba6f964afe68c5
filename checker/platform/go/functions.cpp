// Frames and depths come from the table. It has no nosplit flag, so a function is taken to split if
// it calls morestack, and only the others are read in full.
#include "checker/platform/go/functions.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "checker/isa/abi.h"
#include "checker/platform/go/transfers.h"
#include "checker/support/parallel.h"

namespace stackcheck::go {
namespace {

bool isMorestack(std::string_view name) {
  return name == "runtime.morestack" || name == "runtime.morestack_noctxt" ||
         name == "runtime.morestackc";
}

// Such as "runtime.morestack_noctxt+0-tramp1".
bool isTrampoline(const TableEntry& entry) {
  return entry.stackDepths == 0 && entry.name.find("-tramp") != std::string_view::npos;
}

// One serves one thread.
class FunctionReader {
 public:
  FunctionReader(const Image& image, const FunctionTable& table)
      : image_(image),
        table_(table),
        push_(abiOf(image.target).callPush()),
        code_(image),
        trampolines_(image) {}

  void read(FunctionId id, Function& function) {
    const TableEntry& entry = table_.entries()[id];
    table_.readSpans(entry, entry.stackDepths, spans_);
    function = {.name = std::string(entry.name),
                .address = entry.address,
                .size = entry.end - entry.address};
    for (const Span& span : spans_) function.frame = std::max(function.frame, span.value);
    function.fragment = isTrampoline(entry);
    // The table also lists C functions that were linked internally. They have no depths.
    if (spans_.empty() || entry.name == "runtime.morestack") {
      function.checkCost = 0;
      return;
    }
    function.size = spans_.back().end - entry.address;
    const bool maySplit = !isMorestack(entry.name);
    if ((maySplit && endsWithMorestack(entry)) || !addCalls(id, maySplit, function)) {
      function.checkCost = push_;
      function.calls.clear();
      function.causes.clear();
    }
  }

 private:
  FunctionId foreign() const { return static_cast<FunctionId>(table_.entries().size() + 1); }

  FunctionId functionAround(Address target) {
    const TableEntry* entry = table_.entryAround(target);
    if (entry != nullptr && isTrampoline(*entry)) {
      const auto destination = trampolines_.destinationOf(entry->address, entry->end);
      if (!destination) return kNoFunction;
      entry = table_.entryAround(*destination);
    }
    return entry == nullptr ? foreign() : static_cast<FunctionId>(entry - table_.entries().data());
  }

  bool callsMorestack(const Transfer& transfer) {
    if (transfer.kind != Transfer::Call || !transfer.target) return false;
    const FunctionId callee = functionAround(*transfer.target);
    return callee < table_.entries().size() && isMorestack(table_.entries()[callee].name);
  }

  // On all but RISC-V, the call is in the last few instructions, where the frame is gone.
  bool endsWithMorestack(const TableEntry& entry) {
    if (spans_.size() < 2 || spans_.back().value != 0) return false;
    bool found = false;
    code_.read(spans_[spans_.size() - 2].end, std::min(spans_.back().end, entry.end),
               [&](const Transfer& transfer) {
                 found = callsMorestack(transfer);
                 return !found;
               });
    return found;
  }

  // Returns false as soon as the function turns out to split.
  bool addCalls(FunctionId id, bool maySplit, Function& function) {
    bool splits = false;
    code_.read(function.address, function.address + function.size, [&](const Transfer& transfer) {
      const Bytes depth = std::ranges::upper_bound(spans_, transfer.address, {}, &Span::end)->value;
      splits = maySplit && depth == 0 && callsMorestack(transfer);
      // Go's linker charges a jump to another function as a call, push included.
      addTransfer(id, transfer, depth + push_, function);
      return !splits;
    });
    return !splits;
  }

  void addTransfer(FunctionId id, const Transfer& transfer, Bytes depth, Function& function) {
    const bool jump = transfer.kind == Transfer::Jump;
    if (transfer.kind == Transfer::Undecoded) {
      // With instructions of one length, what can't be decoded is no call and hides none.
      if (push_ == 0 && image_.read(transfer.address, 1)) return;
      function.causes.push_back(
          {CauseKind::Undecoded, id, transfer.address, "has bytes that can't be decoded"});
    } else if (!transfer.target) {
      if (!jump)
        function.calls.push_back({.address = transfer.address, .depth = depth, .targets = 0});
    } else if (*transfer.target - function.address >= function.size ||
               (!jump && *transfer.target == function.address)) {
      const FunctionId callee = functionAround(*transfer.target);
      if (callee == kNoFunction) {
        function.causes.push_back(
            {CauseKind::Jump, id, transfer.address, "calls a trampoline that leads nowhere known"});
      } else {
        function.calls.push_back(
            {.address = transfer.address, .depth = depth, .target = callee, .tail = jump});
      }
    }
  }

  const Image& image_;
  const FunctionTable& table_;
  Bytes push_;
  TransferReader code_;
  TransferReader trampolines_;
  std::vector<Span> spans_;
};

// The symbol table tells a function from its ABI wrapper, and spells out type parameters.
void takeSymbolNames(const Image& image, Program& program) {
  for (const Symbol& symbol : image.symbols) {
    if (symbol.kind != SymbolKind::Function || symbol.size == 0) continue;
    const FunctionId id = program.functionAt(symbol.address);
    if (id != kNoFunction) program.functions[id].name = symbol.name;
  }
}

}  // namespace

Program readFunctions(const Image& image, const FunctionTable& table) {
  const auto count = static_cast<FunctionId>(table.entries().size());
  Program program;
  program.functions.reserve(size_t{count} + 2);
  program.functions.resize(count);
  std::vector<std::optional<FunctionReader>> readers(workerCount());
  std::mutex failing;
  std::exception_ptr failure;
  parallelFor(count, [&](size_t id, unsigned worker) {
    try {
      if (!readers[worker]) readers[worker].emplace(image, table);
      readers[worker]->read(static_cast<FunctionId>(id), program.functions[id]);
    } catch (...) {
      const std::lock_guard lock(failing);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  takeSymbolNames(image, program);

  const Address end = table.entries().back().end;
  program.targetSets.push_back({{count}, Method::Assumed});
  program.functions.push_back({.name = "(indirect)",
                               .address = end,
                               .checkCost = abiOf(image.target).callPush(),
                               .external = true});
  program.functions.push_back(
      {.name = "(C code)", .address = end + 1, .checkCost = 0, .external = true});
  return program;
}

}  // namespace stackcheck::go
