#include "checker/image/load.h"

#include "checker/image/linked.h"
#include "checker/support/error.h"

namespace stackcheck {

Image loadImage(std::span<const std::string> paths, std::span<const std::string>) {
  if (paths.empty()) throw InputError("no input file");
  std::vector<ElfFile> files;
  for (const std::string& path : paths) {
    files.emplace_back(openInput(path));
    if (files.back().type == ET_REL) files.back().fail("an object, not a linked file");
  }
  return loadLinked(std::move(files));
}

}  // namespace stackcheck
