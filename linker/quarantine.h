#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

namespace stackcheck {

// Keeps a link's output from the build system until it has passed. Make one before the link runs.
// Unless release() is called, what the link wrote is removed, even if this process is killed.
class Quarantine {
 public:
  explicit Quarantine(std::filesystem::path output);
  ~Quarantine();
  Quarantine(const Quarantine&) = delete;
  Quarantine& operator=(const Quarantine&) = delete;

  // Whether the output is a regular file that has been written since.
  bool written() const;
  // Moves the output to a name that no build rule knows, and returns that.
  std::string hold();
  // Lets the output stand under its own name.
  void release();

 private:
  std::filesystem::path target() const;
  std::filesystem::path held() const { return target().replace_filename(heldName_); }
  void discard() const;
  void startWatcher();

  std::filesystem::path output_;
  std::string heldName_;
  std::optional<struct stat> before_;
  int oldFile_ = -1;
  int lifeline_ = -1;
  pid_t watcher_ = -1;
  bool holding_ = false;
  bool released_ = false;
};

}  // namespace stackcheck
