#pragma once

#include <llvm/Support/JSON.h>

#include <string>
#include <string_view>

namespace stackcheck {

using JsonStream = llvm::json::OStream;

// Names and paths may be any bytes, but JSON holds only UTF-8.
inline llvm::json::Value jsonText(std::string_view text) {
  return llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
}

template <class Items, class Write>
void jsonList(JsonStream& json, llvm::StringRef key, const Items& items, const Write& write) {
  json.attributeArray(key, [&] {
    for (const auto& item : items) write(item);
  });
}

inline void jsonTexts(JsonStream& json, llvm::StringRef key,
                      const std::vector<std::string>& texts) {
  jsonList(json, key, texts, [&](const std::string& text) { json.value(jsonText(text)); });
}

}  // namespace stackcheck
