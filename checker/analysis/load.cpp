#include "checker/analysis/load.h"

#include "checker/image/linked.h"
#include "checker/support/error.h"
#include "linker/objects/objects.h"

namespace stackcheck {

Image loadImage(std::span<const std::string> paths, std::span<const std::string> entryNames) {
  if (paths.empty()) throw InputError("no input file");
  std::vector<ElfFile> linked;
  std::vector<InputFile> unlinked;
  for (const std::string& path : paths) {
    InputFile file = openInput(path);
    if (file.isArchive() || ElfFile(file).type == ET_REL) {
      unlinked.push_back(std::move(file));
    } else {
      linked.emplace_back(std::move(file));
    }
  }
  if (unlinked.empty()) return loadLinked(std::move(linked));
  if (!linked.empty()) {
    linked[0].fail("a linked file can't be checked together with " + unlinked[0].path +
                   ", which isn't linked; link them and check the result");
  }
  return linkObjects(unlinked, entryNames);
}

}  // namespace stackcheck
