#include "checker/platform/platform.h"

#include "checker/platform/firmware.h"
#include "checker/platform/go/go.h"
#include "checker/platform/recorded.h"
#include "checker/platform/split_stack.h"

namespace stackcheck {

std::vector<std::unique_ptr<Platform>> recognisePlatforms(const Image& image) {
  // Each returns null for an image that isn't its own.
  using Recogniser = std::unique_ptr<Platform> (*)(const Image&);
  std::vector<std::unique_ptr<Platform>> platforms;
  const auto tryEach = [&](std::initializer_list<Recogniser> recognisers) {
    for (const Recogniser recognise : recognisers) {
      if (auto platform = recognise(image)) platforms.push_back(std::move(platform));
    }
  };
  // Go brings its own Program, and firmware's platforms need recovered code.
  tryEach({recogniseGo});
  if (platforms.empty()) {
    tryEach({recogniseCortexM, recogniseRiscV, recogniseFreeRtos, recogniseZephyr, recognisePico,
             recogniseCLibrary});
  }
  tryEach({recogniseSplitStack, recogniseRecord});
  return platforms;
}

}  // namespace stackcheck
