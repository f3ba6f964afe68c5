// Functions decoded from their first byte to their last. That tells the cases of a switch from the
// numbers which follow its table, where compilers keep data out of code: everywhere but on Arm.
#pragma once

#include <map>
#include <vector>

#include "checker/frames/code_map.h"
#include "checker/isa/decoder.h"

namespace stackcheck {

class Sweep {
 public:
  Sweep(const CodeMap& code, Decoder& decoder) : code_(code), decoder_(decoder) {}

  bool splitsInstruction(Address address) { return markAt(address) == Mark::Inside; }
  bool mayStartCase(Address address) { return markAt(address) == Mark::Start; }

 private:
  enum class Mark : uint8_t {
    Start,
    Inside,
    // An instruction that the one before runs into, once it has begun to give up the frame.
    Epilogue,
  };

  Mark markAt(Address address);
  std::vector<Mark> mark(const Extent& extent);

  const CodeMap& code_;
  Decoder& decoder_;
  // By the function's address. Empty if it doesn't all decode.
  std::map<Address, std::vector<Mark>> marks_;
};

}  // namespace stackcheck
