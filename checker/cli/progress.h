#pragma once

#include <string>
#include <thread>

namespace stackcheck {

// While it lives, and from its first second on, one line of a terminal's standard error shows that
// the work goes on. The line is erased at the end.
class Progress {
 public:
  explicit Progress(const std::string& work);

 private:
  std::jthread ticker_;
};

}  // namespace stackcheck
