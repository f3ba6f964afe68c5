#include "linker/objects/objects.h"

#include <algorithm>

#include "checker/image/attributes.h"
#include "checker/image/sections.h"
#include "linker/objects/relocate.h"

namespace stackcheck {
namespace {

using namespace objects;

void noteMissing(Image& image, const std::set<std::string_view>& missing) {
  constexpr size_t kMostShown = 8;
  if (missing.empty()) return;
  std::string text = "No other object defines these weak symbols:";
  size_t shown = 0;
  for (const std::string_view name : missing) {
    if (shown++ == kMostShown) break;
    text += (shown == 1 ? " " : ", ") + std::string(name);
  }
  if (missing.size() > kMostShown) {
    text += " and " + std::to_string(missing.size() - kMostShown) + " more";
  }
  image.assumptions.push_back(text + ".");
}

Image unrelocatedImage(const Resolution& resolution, const Layout& layout,
                       const std::string& path) {
  std::vector<const ElfFile*> files;
  for (const Object& object : resolution.objects) files.push_back(&object.elf);
  Image image{findTarget(files), ImageKind::Objects, {{path}}};
  image.globalOffsetTable = layout.globalOffsetTable;
  image.pointerWords.emplace();
  image.storage = layout.storage;
  for (const ElfSection& section : layout.loaded) {
    image.sections.push_back(describeSection(*files[0], section));
  }
  for (const ElfSection& section : layout.unloaded) {
    image.modules[0].unloaded.push_back(describeUnloaded(section));
  }
  return image;
}

}  // namespace

Image linkObjects(std::span<const InputFile> inputs, std::span<const std::string> entryNames) {
  Resolution resolution = resolve(inputs, entryNames);
  const Layout layout = layOut(resolution);
  ImageBuilder builder;
  builder.image = unrelocatedImage(resolution, layout, inputs[0].path);
  builder.setFirstFreeAddress(layout.end + ImageBuilder::kMadeUpStride);

  SymbolValues values(builder, layout);
  for (const Object& object : resolution.objects) values.addSymbols(object);
  relocate(builder, resolution, layout, values);
  noteMissing(builder.image, values.missing());
  builder.image.sections = withoutOverlaps(builder.image.sections);
  for (const ElfSection& section : layout.loaded) {
    builder.addUnwindTable(section, section.address, inputs[0].path);
  }
  return builder.finish();
}

}  // namespace stackcheck
