#include "tests/support/workspace.h"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace stackcheck::test {

namespace fs = std::filesystem;

fs::path sourcePath(std::string_view relative) { return fs::path(SOURCE_DIR) / relative; }

fs::path programPath() { return PROGRAM; }

std::string readFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("can't read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

Workspace::Workspace() {
  std::string pattern = fs::temp_directory_path() / "stackcheck-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("can't create " + pattern);
  root_ = pattern;
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

fs::path Workspace::write(std::string_view name, std::string_view content) const {
  fs::create_directories(path(name).parent_path());
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

Outcome Workspace::run(const std::string& command) const {
  std::ostringstream script;
  script << "cd " << root_ << " && export PATH=" << programPath().parent_path()
         << ":\"$PATH\" TESTDATA=" << sourcePath("testdata") << " && (" << command
         << "\n) </dev/null >.stdout 2>.stderr";
  const int status = std::system(script.str().c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          readFile(path(".stdout")), readFile(path(".stderr"))};
}

std::string Workspace::mustRun(const std::string& command) const {
  const Outcome outcome = run(command);
  if (outcome.status != 0) throw std::runtime_error(command + "\n" + outcome.out + outcome.err);
  return outcome.out;
}

}  // namespace stackcheck::test
