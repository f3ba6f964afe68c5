// Runs the tables in testdata/machine, whose format is in docs/validation.md.
#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "tests/machine/run.h"

namespace stackcheck::test {
namespace {

using llvm::StringRef;

constexpr const char* kVariables =
    "BARE='-w -ffreestanding -fno-stack-protector -nostdlib -static -Wl,-e,start -o case.elf'; "
    "RUNTIME=\"-x c $TESTDATA/machine/programs/memory.c -x none $($GCC "
    "-print-libgcc-file-name)\"; ";

struct Case {
  std::string title;
  std::string cores;
  std::vector<std::string> builds;
  std::string entry = "start";
  std::string inputs = "case.elf";
  std::string expectations;
  std::string source;
};

// What comes before a file's first title is the start of each of its cases.
std::vector<Case> readCases(const std::filesystem::path& file) {
  std::vector<Case> cases(1);
  bool ownBuilds = false;
  const std::string text = readFile(file);
  for (StringRef line : llvm::split(text, '\n')) {
    if (line.consume_front("== ")) {
      cases.push_back(cases.front());
      cases.back().title = line;
      ownBuilds = false;
      continue;
    }
    Case& current = cases.back();
    if (line.consume_front("build: ")) {
      if (!std::exchange(ownBuilds, true)) current.builds.clear();
      current.builds.emplace_back(line);
    } else if (line.consume_front("cores: ")) {
      current.cores = line;
    } else if (line.consume_front("entry: ")) {
      current.entry = line;
    } else if (line.consume_front("inputs: ")) {
      current.inputs = line;
    } else if (line.consume_front("expect: ")) {
      current.expectations = line;
    } else {
      current.source += line.str() + '\n';
    }
  }
  cases.erase(cases.begin());
  return cases;
}

class CaseTest : public testing::Test {
 public:
  CaseTest(Case given, const Core& core, std::string build)
      : case_(std::move(given)), core_(core), build_(std::move(build)) {}

  void TestBody() override {
    workspace_.write("case", case_.source);
    workspace_.mustRun("GCC='" + core_.gcc + "' CLANG='" + core_.clang + " -fuse-ld=lld'; " +
                       kVariables + build_);
    report_ = check(workspace_, case_.inputs + " --entry " + case_.entry);
    SCOPED_TRACE(build_ + "\ncauses: " + llvm::join(report_.causes(), ", "));
    for (const StringRef expectation : llvm::split(case_.expectations, ' ')) verify(expectation);
    if (HasFailure())
      keep(workspace_.path("case.elf"),
           testing::UnitTest::GetInstance()->current_test_info()->name());
  }

 private:
  void verify(StringRef expectation) {
    const auto [subject, value] = expectation.split('=');
    const std::optional<int64_t> bound = report_.function(case_.entry).bound;
    if (subject == "exact" || subject == "covered" || subject == "run") {
      const Trace trace = runProgram(core_, workspace_.path("case.elf"), case_.entry);
      EXPECT_EQ(missedTargets(report_, trace), std::vector<std::string>{});
      if (subject == "run") {
        EXPECT_EQ(trace.depth, std::stoll(value.str())) << "in the emulator";
      } else if (subject == "exact") {
        EXPECT_EQ(bound, trace.depth);
      } else {
        EXPECT_GE(bound, trace.depth);
        std::cout << case_.title << ", " << core_.name << ": bound " << bound.value_or(-1)
                  << ", depth " << trace.depth << '\n';
      }
    } else if (subject == "cause") {
      EXPECT_EQ(bound, std::nullopt);
      const auto isExpected = [value = value](const std::string& cause) {
        return llvm::is_contained(llvm::split(value, '|'), StringRef(cause).split(' ').first);
      };
      EXPECT_TRUE(std::ranges::any_of(report_.causes(), isExpected)) << "no cause " << value.str();
    } else if (subject == "unknown-or-at-least") {
      EXPECT_GE(bound.value_or(kMostBytes), std::stoll(value.str()));
    } else if (subject.ends_with(".frame")) {
      EXPECT_EQ(report_.function(subject.rsplit('.').first).frame, std::stoll(value.str()))
          << subject.str();
    } else {
      EXPECT_EQ(report_.function(subject).bound, std::stoll(value.str())) << subject.str();
    }
  }

  const Case case_;
  const Core& core_;
  const std::string build_;
  Workspace workspace_;
  JsonReport report_;
};

void registerCase(const std::filesystem::path& file, const Case& given) {
  std::string title = given.title;
  std::ranges::replace_if(title, [](char letter) { return !llvm::isAlnum(letter); }, '_');
  for (const StringRef coreName : llvm::split(given.cores, ' ')) {
    for (size_t index = 0; index < given.builds.size(); ++index) {
      const std::string name =
          title + '_' + coreName.str() + (index > 0 ? '_' + std::to_string(index) : "");
      testing::RegisterTest(("Cases_" + file.stem().string()).c_str(), name.c_str(), nullptr,
                            nullptr, __FILE__, __LINE__,
                            [=, &core = coreNamed(coreName)]() -> testing::Test* {
                              return new CaseTest(given, core, given.builds[index]);
                            });
    }
  }
}

const size_t kCaseCount = [] {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(sourcePath("testdata/machine"))) {
    if (entry.path().extension() != ".txt") continue;
    for (const Case& given : readCases(entry.path())) registerCase(entry.path(), given), ++count;
  }
  return count;
}();

TEST(Cases, AreFound) { EXPECT_GT(kCaseCount, 0U); }

}  // namespace
}  // namespace stackcheck::test
