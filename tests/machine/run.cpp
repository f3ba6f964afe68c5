#include "tests/machine/run.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "checker/analysis/load.h"
#include "tests/machine/emulator.h"

namespace stackcheck::test {
namespace {

constexpr Address kStackTop = 0x7000'0000;
constexpr Address kStackBottom = kStackTop - (8 << 20);
// The caller's frame lies between the top of the stack and this return address.
constexpr Address kReturn = kStackTop + 0x800;
constexpr Address kHeapSize = 4 << 20;
constexpr size_t kMostInstructions = 50'000'000;

// Maps from address 0, where a C library with no thread pointer keeps errno, to past the heap.
void loadInto(Emulator& emulator, const Image& image) {
  Address end = 0;
  for (const Section& section : image.sections) end = std::max(end, section.address + section.size);
  emulator.map(0, end + kHeapSize);
  for (const Section& section : image.sections) emulator.write(section.address, section.bytes);
  emulator.map(kStackBottom, kReturn + 0x800);
  const Symbol* globalPointer = image.symbolNamed("__global_pointer$");
  if (globalPointer) emulator.set(emulator.abi().globalPointer, globalPointer->address);
}

}  // namespace

Trace runProgram(const Core& core, const std::filesystem::path& file, std::string_view entry) {
  const Image image = loadImage(std::vector{file.string()}, {});
  const Symbol* symbol = image.symbolNamed(entry);
  if (!symbol) throw std::runtime_error("no symbol " + std::string(entry));
  std::unordered_set<Address> functions;
  for (const Symbol& each : image.symbols) {
    if (each.kind == SymbolKind::Function) functions.insert(each.address);
  }

  Emulator emulator(core);
  const Abi& abi = emulator.abi();
  loadInto(emulator, image);
  const Address first = kStackTop - abi.callPush();
  emulator.set(abi.stackPointer, first);
  if (abi.linkRegister == kNoRegister) {
    emulator.write(first, {reinterpret_cast<const uint8_t*>(&kReturn), abi.wordSize});
  } else {
    emulator.set(abi.linkRegister, kReturn | symbol->thumb);
  }

  Trace trace;
  Address lowest = first;
  Address previous = 0;
  const auto touch = [&](Address address) {
    if (address >= kStackBottom) lowest = std::min(lowest, address);
  };
  emulator.onStore = [&](Address address, unsigned) { touch(address); };
  emulator.onInstruction = [&](Address address, unsigned) {
    touch(emulator.get(abi.stackPointer));
    if (functions.contains(address)) trace.entries.emplace(previous, address);
    previous = address;
  };
  const char* error = emulator.run(symbol->address | symbol->thumb, kReturn, kMostInstructions);
  if (error || (emulator.pc() & ~Address{1}) != kReturn) {
    throw std::runtime_error("the run stopped at " + hex(previous) + ": " +
                             (error ? error : "it never returns"));
  }
  trace.depth = static_cast<Bytes>(first - lowest);
  return trace;
}

std::vector<std::string> missedTargets(const JsonReport& report, const Trace& trace) {
  std::vector<std::string> missed;
  for (const auto& [from, to] : trace.entries) {
    bool isSite = false;
    bool covered = false;
    for (const ReportedFunction& function : report.functions) {
      for (const ReportedCall& call : function.calls) {
        if (call.address != from) continue;
        isSite |= call.kind == "indirect";
        covered |= call.method == "unresolved" || std::ranges::count(call.targets, to) > 0;
      }
    }
    if (isSite && !covered)
      missed.push_back("the call at " + hex(from) + " also went to " + hex(to));
  }
  return missed;
}

}  // namespace stackcheck::test
