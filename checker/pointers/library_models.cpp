#include "checker/pointers/library_models.h"

#include <llvm/ADT/StringSwitch.h>

#include "checker/support/names.h"

namespace stackcheck {
namespace {

LibraryModel modelNamed(llvm::StringRef name) {
  using enum LibraryModel::Kind;
  name.consume_back("@plt");
  // A clone that takes other arguments keeps its meaning only if it needs none.
  const llvm::StringRef original = withoutCloneSuffix(name);
  const LibraryModel model =
      llvm::StringSwitch<LibraryModel>(original)
          .Cases({"malloc", "calloc", "memalign", "aligned_alloc", "_malloc_r", "_calloc_r",
                  "_memalign_r"},
                 {Allocates})
          .Cases({"pvPortMalloc", "pvPortCalloc", "k_malloc", "k_calloc", "__rust_alloc"},
                 {Allocates})
          .Cases({"_Znwj", "_Znwm", "_Znaj", "_Znam", "__cxa_allocate_exception"}, {Allocates})
          .Cases({"__cxa_end_cleanup", "__cxa_call_unexpected", "__cxa_type_match",
                  "__gxx_personality_v0", "__gcc_personality_v0"},
                 {Unwinds})
          .StartsWith("_Unwind_", {Unwinds})
          .StartsWithLower("__gnu_unwind_", {Unwinds})
          .StartsWith("__aeabi_unwind_", {Unwinds})
          .StartsWith("unwind_phase2", {Unwinds})
          .Case("realloc", {Reallocates, 0})
          .Case("_realloc_r", {Reallocates, 1})
          .Cases({"memcpy", "memmove", "__memcpy_chk", "__memmove_chk"}, {Copies})
          .StartsWith("__aeabi_memcpy", {Copies})
          .StartsWith("__aeabi_memmove", {Copies})
          .Cases({"memset", "__memset_chk"}, {ReturnsFirst})
          .StartsWith("__aeabi_memset", {ReturnsFirst})
          .StartsWith("__aeabi_memclr", {ReturnsFirst})
          .Cases({"free", "_free_r", "vPortFree", "k_free", "_ZdlPv", "_ZdlPvj", "_ZdlPvm",
                  "_ZdaPv", "_ZdaPvj", "_ZdaPvm", "__cxa_free_exception"},
                 {Inert})
          .Cases({"strlen", "strnlen", "strcmp", "strncmp", "memcmp", "strspn", "strcspn"}, {Inert})
          .Default({});
  return original == name || model.kind == Allocates || model.kind == Inert || model.kind == Unwinds
             ? model
             : LibraryModel{};
}

}  // namespace

LibraryModel libraryModelOf(const Function& function) {
  LibraryModel model = modelNamed(function.name);
  for (const std::string& alias : function.aliases) {
    if (model.kind == LibraryModel::None) model = modelNamed(alias);
  }
  return model;
}

}  // namespace stackcheck
