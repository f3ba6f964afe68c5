#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "checker/image/image.h"
#include "checker/isa/decoder.h"

namespace stackcheck::go {

// A call, jump or branch, or bytes that may hide one.
struct Transfer {
  enum Kind : uint8_t { Call, Jump, Undecoded };
  Kind kind = Call;
  Address address = 0;
  // Absent where it goes through a register.
  std::optional<Address> target;
};

// Reads Go's code from one end to the other. One reader serves one thread.
class TransferReader {
 public:
  explicit TransferReader(const Image& image);

  // Visits the transfers in [begin, end) for as long as `visit` returns true.
  void read(Address begin, Address end, const std::function<bool(const Transfer&)>& visit);
  // Where a linker's trampoline leads.
  std::optional<Address> destinationOf(Address begin, Address end);

 private:
  std::optional<Transfer> execute(Address address, Address end);
  std::optional<uint64_t> valueOf(Register reg, int64_t otherwise) const;
  std::optional<uint64_t> resultOf(const Op& op) const;

  const Image& image_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<Op> ops_;
  std::array<uint64_t, kRegisterCount> values_{};
  uint64_t known_ = 0;  // a bit for each of those
  bool inTrampoline_ = false;
  // Arm keeps constants among its instructions, after the loads that read them.
  std::vector<Address> literals_;
};

}  // namespace stackcheck::go
