// Reads the code that -fsplit-stack adds on x86.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "checker/image/image.h"
#include "checker/isa/decoder.h"

namespace stackcheck {

// The way out of a prologue that finds too little stack: a call, then a ret.
struct SlowPath {
  Address callee = 0;
  Address ret = 0;
  // The return address and any arguments.
  Bytes pushed = 0;
};

class SplitPrologueReader {
 public:
  explicit SplitPrologueReader(const Image& image);

  // Whether the function reads the guard before its first branch.
  bool comparesWithGuard(Address function);
  // Where the function's first branch leads if the stack is short.
  std::optional<SlowPath> slowPathOf(Address function);
  // For __morestack: the constant that it adds to the end of a segment to make the guard.
  std::optional<Bytes> roomLeftBy(Address function);

 private:
  // Visits each op, with the next instruction's address, for as long as `visit` returns true.
  void walk(Address start, const std::function<bool(const Op&, Address)>& visit);
  bool touchesGuard(const Op& op, OpKind kind) const;
  std::optional<SlowPath> slowPathAt(Address start);

  const Image& image_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace stackcheck
