#include "checker/image/compressed.h"

#include <llvm/Object/Decompressor.h>

#include <algorithm>

namespace stackcheck {

bool isUsedDebugSection(std::string_view name) {
  constexpr std::string_view kPrefix = ".debug_";
  constexpr std::string_view kUsed[] = {"info",     "abbrev", "aranges",    "addr",  "line",
                                        "line_str", "loc",    "loclists",   "types", "ranges",
                                        "rnglists", "str",    "str_offsets"};
  return name.starts_with(kPrefix) && std::ranges::count(kUsed, name.substr(kPrefix.size())) != 0;
}

MutableBytes decompress(ByteSpan bytes, unsigned wordSize,
                        std::vector<std::shared_ptr<const void>>& storage) {
  auto decompressor = llvm::expectedToOptional(
      llvm::object::Decompressor::create("", asText(bytes), true, wordSize == 8));
  const uint64_t most = std::min<uint64_t>(uint64_t{1} << 31, bytes.size() * 4096);
  if (!decompressor || decompressor->getDecompressedSize() > most) return {};
  auto buffer = std::make_shared<std::vector<uint8_t>>(decompressor->getDecompressedSize());
  if (llvm::errorToBool(decompressor->decompress(*buffer))) return {};
  storage.push_back(buffer);
  return *buffer;
}

}  // namespace stackcheck
