#pragma once

#include <stdexcept>
#include <string>

namespace stackcheck {

// Bad usage or unreadable input. The command prints it as one line and exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  // `place` is a file, or file:line.
  InputError(const std::string& place, const std::string& cause)
      : std::runtime_error(place + ": " + cause) {}
};

}  // namespace stackcheck
