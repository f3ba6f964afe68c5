// Go's runtime loads a function's address and calls the register precisely to end a nosplit chain,
// so constants are followed only where the linker made them: in trampolines, and from RISC-V's
// auipc to the next instruction.
#include "checker/platform/go/transfers.h"

#include <algorithm>

namespace stackcheck::go {

TransferReader::TransferReader(const Image& image)
    : image_(image), decoder_(makeDecoder(image.target)) {}

void TransferReader::read(Address begin, Address end,
                          const std::function<bool(const Transfer&)>& visit) {
  const ByteSpan code = image_.bytesFrom(begin);
  const bool riscV = image_.target.machine == Machine::RiscV64;
  literals_.clear();
  known_ = 0;
  for (Address address = begin; address < end;) {
    if (address - begin >= code.size()) {
      visit({Transfer::Undecoded, address});
      return;
    }
    if (std::erase(literals_, address) != 0) {
      address += sizeof(uint32_t);
      continue;
    }
    ops_.clear();
    uint8_t itState = 0;
    const uint8_t length =
        decoder_->decode(address, code.subspan(address - begin), itState, ops_).length;
    const bool upperHalf =
        riscV && ops_.size() == 1 && ops_[0].kind == OpKind::Copy && ops_[0].b == kNoRegister;
    const std::optional<Transfer> transfer = execute(address, end);
    if (transfer && !visit(*transfer)) return;
    if (!inTrampoline_ && !upperHalf) known_ = 0;
    address += length;
  }
}

std::optional<Address> TransferReader::destinationOf(Address begin, Address end) {
  std::optional<Address> destination;
  inTrampoline_ = true;
  read(begin, end, [&](const Transfer& transfer) {
    destination = transfer.target;
    return false;
  });
  inTrampoline_ = false;
  return destination;
}

std::optional<Transfer> TransferReader::execute(Address address, Address end) {
  for (const Op& op : ops_) {
    switch (op.kind) {
      case OpKind::Call:
        return Transfer{Transfer::Call, address, valueOf(op.b, op.immediate)};
      case OpKind::Jump:
        return Transfer{Transfer::Jump, address, valueOf(op.b, op.immediate)};
      case OpKind::Branch:
        return Transfer{Transfer::Jump, address, valueOf(kNoRegister, op.immediate)};
      case OpKind::Unsupported:
        return Transfer{Transfer::Undecoded, address};
      default:
        break;
    }
    if (op.kind == OpKind::Load && image_.target.machine == Machine::Arm) {
      const auto base = valueOf(op.a, 0);
      const Address from = base.value_or(0) + op.immediate;
      if (base && from > address && from < end) literals_.push_back(from);
    }
    if (op.dst >= kRegisterCount) continue;
    const std::optional<uint64_t> result = resultOf(op);
    values_[op.dst] = result.value_or(0);
    known_ = (known_ & ~(uint64_t{1} << op.dst)) | uint64_t{result.has_value()} << op.dst;
  }
  return std::nullopt;
}

std::optional<uint64_t> TransferReader::valueOf(Register reg, int64_t otherwise) const {
  if (reg != kNoRegister && (reg >= kRegisterCount || (known_ >> reg & 1) == 0))
    return std::nullopt;
  const uint64_t value = reg == kNoRegister ? otherwise : values_[reg];
  return image_.target.wordSize() == sizeof(uint32_t) ? static_cast<uint32_t>(value) : value;
}

std::optional<uint64_t> TransferReader::resultOf(const Op& op) const {
  const auto a = valueOf(op.a, 0);
  const auto b = valueOf(op.b, op.immediate);
  if (!a || !b) return std::nullopt;
  switch (op.kind) {
    case OpKind::Copy:
      return b;
    case OpKind::Add:
      return *a + *b;
    case OpKind::And:
      return *a & *b;
    case OpKind::Load:
      if (!inTrampoline_ || op.size > sizeof(uint64_t)) return std::nullopt;
      return image_.readConstant(*a + *b, op.size);
    default:
      return std::nullopt;
  }
}

}  // namespace stackcheck::go
