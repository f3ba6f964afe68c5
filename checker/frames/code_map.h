// Where the functions of an image start, and what their callers need to know of each.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>

#include "checker/frames/value.h"
#include "checker/image/image.h"
#include "checker/isa/abi.h"
#include "checker/support/flat_map.h"

namespace stackcheck {

// The default is what the ABI promises, and stands for a function not yet interpreted.
struct Summary {
  bool returns = true;
  bool returnsTwice = false;
  // It can be understood only as part of its caller: it pops the caller's frame, say.
  bool needsCaller = false;
  // Small enough to interpret again at each call.
  bool small = false;
  RegisterSet clobbered = 0;
  // Beyond popping the return address.
  Bytes stackChange = 0;

  bool operator==(const Summary&) const = default;
};

struct Routine {
  enum Kind : uint8_t {
    Code,
    ColdPart,  // the unlikely part of another function, by its name or its FDE
    Guess,     // an untyped global label, which may be no code at all
    External,
    Resolved,  // picked by an IFUNC resolver
  };
  // With the Thumb bit.
  Address entry = 0;
  // From a symbol or an FDE, or 0.
  uint64_t size = 0;
  Kind kind = Code;
  uint32_t index = 0;
  Summary summary;
  // A platform named it as an entry.
  bool vector = false;

  bool hasCode() const { return kind != External && kind != Resolved; }
};

struct Extent {
  Address begin = 0;
  Address end = 0;
  // Otherwise it merely runs up to the next function.
  bool sized = false;

  bool contains(Address address) const { return address - begin < end - begin; }
};

class Interpreter;

class CodeMap {
 public:
  CodeMap(const Image& image, std::span<const Address> moreEntries);
  ~CodeMap();

  // The interpreter for one worker of parallelFor. Every stage uses the same ones, because setting
  // up a decoder and filling its cache costs more than most functions do.
  Interpreter& interpreter(unsigned worker = 0) const;

  const Image& image() const { return image_; }
  const Abi& abi() const { return abi_; }
  Address addressOf(int64_t number) const { return static_cast<Address>(number) & addressMask_; }
  Address withoutMode(Address pointer) const { return pointer & ~Address{abi_.hasThumbBit}; }
  std::optional<Address> globalPointer() const { return globalPointer_; }

  // In the order of their discovery.
  const std::deque<Routine>& routines() const { return routines_; }
  // Routine indexes by address.
  const std::map<Address, uint32_t>& starts() const { return starts_; }
  const Routine* routineAt(Address pointer) const;
  // The function around an address, or an empty extent.
  Extent extentAt(Address address) const;
  // Where the next function starts.
  Address nextStart(Address address) const;
  // The symbols at exactly this address.
  std::span<const Symbol> symbolsAt(Address address) const;
  // Whether a function or a variable of known size holds the address.
  bool insideSizedThing(Address address) const;
  bool inLinkageTable(Address address) const;
  // A quick test that every code pointer passes.
  bool nearCode(Address pointer) const { return pointer - codeBegin_ < codeEnd_ - codeBegin_; }
  // Whether it is among the addresses made up for undefined symbols.
  bool isImport(Address address) const { return imports_.contains(address); }
  // Whether the number is a well-formed pointer to something that may be an instruction.
  bool mayBeCode(Address pointer) const;
  // The code pointers that data holds, sorted.
  const std::vector<Address>& storedPointers() const { return storedPointers_; }
  const std::vector<Address>& systemWriters() const { return systemWriters_; }
  // Whether some address in an executable section was taken for that of data.
  bool hasDataAmongCode() const { return dataAmongCode_; }

  // Adds the routine, unless there is one at its address.
  const Routine& add(Address pointer, uint64_t size = 0, Routine::Kind kind = Routine::Code);
  void noteDataAmongCode() { dataAmongCode_ = true; }
  void addSystemWriter(Address function) { systemWriters_.push_back(function); }
  void setSummary(uint32_t index, const Summary& summary) { routines_[index].summary = summary; }

 private:
  void addSymbols();
  void addUnwindRanges();
  void addLabels();

  void findStoredPointers();
  void scanFunctionForTables(const Routine& function, ByteSpan bytes);
  void scanForPointers(const Section& section);
  Address withMode(Address address) const;

  const Image& image_;
  Abi abi_;
  Address addressMask_;
  Address codeBegin_ = ~Address{0};
  Address codeEnd_ = 0;
  Extent imports_;

  std::optional<Address> globalPointer_;
  std::deque<Routine> routines_;
  std::map<Address, uint32_t> starts_;
  FlatMap<uint32_t> indexAt_;
  std::vector<Address> storedPointers_;
  std::vector<Address> systemWriters_;
  bool dataAmongCode_ = false;
  mutable std::vector<std::unique_ptr<Interpreter>> interpreters_;
};

}  // namespace stackcheck
