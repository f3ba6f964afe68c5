#include "checker/platform/firmware.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

#include "checker/platform/cxx_runtime.h"
#include "checker/policy/apply.h"

namespace stackcheck {
namespace {

constexpr std::string_view kNewlibRules =
#include "newlib.toml.inc"
    ;
constexpr std::string_view kPicolibcRules =
#include "picolibc.toml.inc"
    ;
constexpr std::string_view kCxxRules =
#include "libstdc++.toml.inc"
    ;

struct Library {
  std::string_view name;
  // Any of these gives it away.
  std::array<std::string_view, 8> symbols;
  std::string_view rules;
};

// The first that fits wins: the others grew out of the last, and share symbols with it.
constexpr std::array<Library, 3> kLibraries = {{
    {"picolibc",
     {"__d_vfprintf", "__f_vfprintf", "__i_vfprintf", "__d_vfscanf", "__f_vfscanf", "__i_vfscanf",
      "__file_str_put", "_set_tls"},
     kPicolibcRules},
    {"newlib-nano", {"_printf_common", "_scanf_chars", "__malloc_free_list"}, kNewlibRules},
    {"newlib", {"_impure_ptr", "_global_impure_ptr", "_impure_data"}, kNewlibRules},
}};

void applyLibrary(std::string_view library, std::string_view rules, const Image& image,
                  Program& program) {
  const std::string name(library);
  program.traits.push_back(name);
  const Policy policy =
      parsePolicy(rules, {.origin = Rule::Library, .file = name, .optional = true});
  const LineMap noLines;
  const FunctionNames names(program, noLines, image.target.machine);
  applyPolicy(policy, image, noLines, names, program);
}

class CLibrary : public Platform {
 public:
  explicit CLibrary(const Library& library) : library_(library) {}

  void refine(const Evidence& evidence, Program& program) override {
    const Image& image = evidence.image;
    applyLibrary(library_.name, library_.rules, image, program);
    const Symbol* runtime = image.symbolNamed("_ZTVN10__cxxabiv117__class_type_infoE");
    if (!runtime || runtime->kind == SymbolKind::Import) return;
    applyLibrary("libstdc++", kCxxRules, image, program);
    resolveCallsOfExceptions(evidence, program);
    boundWalksOfClasses(image, program);
  }

 private:
  const Library& library_;
};

}  // namespace

std::unique_ptr<Platform> recogniseCLibrary(const Image& image) {
  auto found = kLibraries.end();
  for (const Symbol& symbol : image.symbols) {
    if (!symbol.name.starts_with("_") || symbol.name.starts_with("_Z")) continue;
    found = std::find_if(kLibraries.begin(), found, [&](const Library& library) {
      return llvm::is_contained(library.symbols, symbol.name);
    });
  }
  return found == kLibraries.end() ? nullptr : std::make_unique<CLibrary>(*found);
}

}  // namespace stackcheck
