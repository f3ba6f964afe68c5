#include "checker/image/bytes.h"

#include <llvm/Support/LEB128.h>

#include "checker/support/error.h"

namespace stackcheck {
namespace {

const uint8_t* endOfNumber(ByteSpan bytes) {
  return bytes.data() + std::min(bytes.size(), kLongestLeb128);
}

}  // namespace

uint64_t ByteReader::uleb() {
  unsigned size = 0;
  const char* error = nullptr;
  const uint64_t value = llvm::decodeULEB128(bytes_.data(), &size, endOfNumber(bytes_), &error);
  if (error != nullptr) fail();
  take(size);
  return value;
}

int64_t ByteReader::sleb() {
  unsigned size = 0;
  const char* error = nullptr;
  const int64_t value = llvm::decodeSLEB128(bytes_.data(), &size, endOfNumber(bytes_), &error);
  if (error != nullptr) fail();
  take(size);
  return value;
}

std::string_view ByteReader::text() {
  const std::string_view value = asText(take(asText(bytes_).find('\0')));
  take(1);
  return value;
}

void ByteReader::fail() const {
  throw InputError(std::string(path_), "corrupt " + std::string(what_));
}

}  // namespace stackcheck
