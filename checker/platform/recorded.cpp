#include "checker/platform/recorded.h"

#include "linker/record.h"

namespace stackcheck {
namespace {

class Recorded : public Platform {
 public:
  explicit Recorded(ByteSpan record) : record_(record) {}

  void refine(const Evidence& evidence, Program& program) override {
    program.notes.push_back(describeRecord(evidence.image.modules.front().path, record_));
  }

 private:
  ByteSpan record_;
};

}  // namespace

std::unique_ptr<Platform> recogniseRecord(const Image& image) {
  if (image.kind == ImageKind::Objects) return nullptr;
  std::unique_ptr<Platform> latest;
  for (const Module::Unloaded& section : image.modules.front().unloaded) {
    if (section.name == kRecordSection) latest = std::make_unique<Recorded>(section.bytes);
  }
  return latest;
}

}  // namespace stackcheck
