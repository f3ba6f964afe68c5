#pragma once

#include "checker/platform/tasks.h"

namespace stackcheck {

// Reads the osThreadAttr_t of CMSIS-RTOS2's osThreadNew(entry, data, attributes), from flash, from
// a variable or from the caller's frame.
class ThreadAttributes {
 public:
  ThreadAttributes(const Image& image, const Program& program, Tracer& tracer)
      : image_(image), program_(program), tracer_(tracer) {}

  // Sets the task's name and size, and the room in the array that it is given. Returns whether the
  // size is known, or known to be the kernel's default.
  bool read(const Function& creator, const Hop& call, Task& task, std::optional<Bytes>& room);
  // Whether any value came from a variable, which other code might change.
  bool readWritable() const { return readWritable_; }

 private:
  bool droppedData(const Function& creator);
  std::optional<uint64_t> field(const Hop& call, KnownValue pointer, unsigned offset);

  const Image& image_;
  const Program& program_;
  Tracer& tracer_;
  bool readWritable_ = false;
};

}  // namespace stackcheck
