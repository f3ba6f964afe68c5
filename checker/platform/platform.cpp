#include "checker/platform/platform.h"

#include "checker/platform/firmware.h"
#include "checker/platform/go/go.h"
#include "checker/platform/recorded.h"
#include "checker/platform/split_stack.h"

namespace stackcheck {

std::vector<std::unique_ptr<Platform>> recognisePlatforms(const Image& image) {
  // Each returns null for an image that isn't its own.
  using Recogniser = std::unique_ptr<Platform> (*)(const Image&);
  const std::initializer_list<Recogniser> recognisers = {
      recogniseCortexM,  recogniseRiscV, recogniseFreeRtos,   recogniseZephyr, recognisePico,
      recogniseCLibrary, recogniseGo,    recogniseSplitStack, recogniseRecord,
  };

  std::vector<std::unique_ptr<Platform>> platforms;
  for (const Recogniser recognise : recognisers) {
    if (auto platform = recognise(image)) platforms.push_back(std::move(platform));
  }
  return platforms;
}

}  // namespace stackcheck
