#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stackcheck::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

// A path inside the checkout, such as "testdata/scripts".
std::filesystem::path sourcePath(std::string_view relative);
std::filesystem::path programPath();
std::string readFile(const std::filesystem::path& path);

// A scratch folder, removed with the object, in which tests run real tools.
class Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::filesystem::path path(std::string_view name = "") const { return root_ / name; }
  std::filesystem::path write(std::string_view name, std::string_view content) const;

  // Runs a shell command here, with the built `stackcheck` on PATH and $TESTDATA set.
  Outcome run(const std::string& command) const;
  // The same for set-up steps: returns standard output, and throws unless the command succeeds.
  std::string mustRun(const std::string& command) const;

 private:
  std::filesystem::path root_;
};

}  // namespace stackcheck::test
