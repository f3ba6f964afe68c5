#include <elf.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>

#include "linker/command.h"
#include "linker/record.h"
#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;

class PostPass : public testing::Test {
 protected:
  PostPass() {
    work.write("a.c",
               "void deep(int i) { volatile char b[1000]; b[i] = 1; }\n"
               "void _start(void) { deep(1); for (;;) {} }\n");
    work.mustRun("gcc -c a.c");
  }
  bool exists(const std::string& name) const { return fs::exists(work.path(name)); }
  std::string files() const { return work.mustRun("ls -A | grep -v '^.std' | xargs"); }

  Workspace work;
  const std::string fits = "stackcheck link --entry _start=2K ";
  const std::string over = "stackcheck link --entry _start=512 ";
};

class EachLinker : public PostPass, public testing::WithParamInterface<std::string> {};

TEST_P(EachLinker, KeepsWhatFitsAndRemovesWhatDoesNot) {
  const std::string link = "-- " + GetParam() + " -o fw";
  EXPECT_EQ(work.run(fits + link).status, 0);
  EXPECT_EQ(files(), "a.c a.o fw\n");
  EXPECT_NE(fs::status(work.path("fw")).permissions() & fs::perms::owner_exec, fs::perms::none);

  const Outcome outcome = work.run(over + link);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, testing::AllOf(testing::StartsWith("fw: "), HasSubstr("deep")));
  EXPECT_EQ(outcome.err, "stackcheck: removed fw, which failed the check\n");
  EXPECT_EQ(files(), "a.c a.o\n");
}

template <typename Header>
void clearSectionFields(std::string& file) {
  std::memset(&file[offsetof(Header, e_shoff)], 0, sizeof(Header::e_shoff));
  std::memset(&file[offsetof(Header, e_shnum)], 0, sizeof(Header::e_shnum));
}

TEST_P(EachLinker, AddsANoteAndChangesNoOtherByte) {
  work.mustRun(GetParam() + " -o fw && mv fw plain && " + fits + "--note -- " + GetParam() +
               " -o fw");
  std::string plain = readFile(work.path("plain"));
  std::string noted = readFile(work.path("fw")).substr(0, plain.size());
  for (std::string* file : {&plain, &noted}) {
    (plain[EI_CLASS] == ELFCLASS64 ? clearSectionFields<Elf64_Ehdr>
                                   : clearSectionFields<Elf32_Ehdr>)(*file);
  }
  EXPECT_TRUE(plain == noted);
  const Outcome notes = work.run("readelf -nSW fw");
  EXPECT_THAT(notes.out, HasSubstr("notes found in: .note.stackcheck.result"));
  EXPECT_EQ(notes.err, "");

  const JsonReport report = check(work, "fw --entry _start");
  EXPECT_THAT(report.notes,
              Contains("Recorded at the link, and unchanged since: _start " +
                       std::to_string(report.stacks.at(0).known) + " of 2048 bytes."));
}

INSTANTIATE_TEST_SUITE_P(Link, EachLinker,
                         testing::Values("ld.bfd a.o", "ld.gold a.o", "ld.lld-22 a.o", "mold a.o",
                                         "gcc -nostdlib -flto a.c",
                                         "arm-none-eabi-gcc -mcpu=cortex-m3 -nostdlib a.c"));

TEST_F(PostPass, SaysWhenTheImageHasChangedSinceItsNote) {
  work.mustRun(fits + "--note -- ld a.o -o fw && strip fw -o stripped");
  EXPECT_THAT(check(work, "stripped").notes, Contains(HasSubstr("unchanged since")));
  constexpr size_t kFrameSizeByte = 0x1007;
  std::string image = readFile(work.path("fw"));
  image.at(kFrameSizeByte) ^= 0x10;
  work.write("fw", image);
  EXPECT_THAT(check(work, "fw").notes, Contains(HasSubstr("has changed since the link")));

  image.replace(image.find("version 1"), 9, "version 7");
  work.write("fw", image);
  EXPECT_THAT(check(work, "fw").notes, Contains(HasSubstr("has version 7")));
  EXPECT_THAT(describeRecord("fw", {}), HasSubstr("damaged"));
}

TEST_F(PostPass, LeavesNoImageWhenTheNoteCannotBeWritten) {
  work.mustRun("ld a.o -o plain");
  const std::string size = std::to_string(fs::file_size(work.path("plain")));
  const Outcome outcome =
      work.run("trap '' XFSZ; prlimit --fsize=" + size + " " + fits + "--note -- ld a.o -o fw");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(files(), "a.c a.o plain\n");
}

TEST_F(PostPass, FindsTheOutput) {
  const std::string outer =
      work.write("outer", "-o x @" + work.write("inner", "-o 'a b'").string());
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"cc", "a.o"}, "a.out"},
      {{"cc", "-oz"}, "z"},
      {{"ld", "--output", "z"}, "z"},
      {{"ld", "-o", "x", "--output=z"}, "z"},
      {{"ld", "-o", "z", "--oformat", "elf", "-orphan-handling=warn"}, "z"},
      {{"cc", "-Wl,-x,-o,z", "-o", "x"}, "z"},
      {{"cc", "-Xlinker", "-o", "-Xlinker", "z", "-o", "x"}, "z"},
      {{"cc", "-o", "z", "-mllvm", "-other"}, "z"},
      {{"cc", "@" + outer}, "a b"},
      {{"cc", "-Wl,@" + outer, "-o", "y"}, "a b"}};
  for (const auto& [command, output] : cases) EXPECT_EQ(readLinkCommand(command).output, output);
}

TEST_F(PostPass, PassesThroughWhatLeavesNoProgram) {
  for (const char* command : {"ld -r a.o -o b.o", "gcc -c a.c -o c.o", "gcc -S a.c -o d.s", "ld -v",
                              "gcc --version", "gcc -Wl,--version"}) {
    EXPECT_EQ(work.run(over + "-- " + command).status, 0) << command;
  }
  EXPECT_EQ(files(), "a.c a.o b.o c.o d.s\n");
  for (const char* command : {"ld -S -E a.o", "ld -v a.o", "sh -c 'ld a.o'"}) {
    EXPECT_EQ(work.run(over + "-- " + command).status, 1) << command;
  }
}

// A terminal of the test's own stands in for /dev/null, which a fault here could remove.
TEST_F(PostPass, PassesThroughALinkToADevice) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  ASSERT_EQ(unlockpt(terminal), 0);
  const std::string device = ptsname(terminal);
  EXPECT_EQ(work.run(over + "-- sh -c 'echo >$1' -o " + device).status, 0);
  EXPECT_EQ(work.run(over + "-- sh -c 'exit 7' -o " + device).status, 7);
  EXPECT_TRUE(fs::is_character_file(device));
  close(terminal);
}

TEST_F(PostPass, NeverRemovesWhatTheCommandDidNotWrite) {
  work.mustRun("ld a.o -o fw && mkfifo pipe");
  EXPECT_EQ(work.run(over + "-- sh -c 'exit 7' -o fw").status, 7);
  for (const char* command : {"true -o fw", "true -o pipe", "true -o .", "no-such-linker -o fw"}) {
    EXPECT_EQ(work.run(over + "-- " + command).status, 2) << command;
  }
  EXPECT_EQ(work.run(over + "-o ./fw -- ld a.o -o fw").status, 2);
  EXPECT_EQ(files(), "a.c a.o fw pipe\n");
}

TEST_F(PostPass, RemovesWhatCouldNotBeChecked) {
  work.write("bad.toml", "[[stak]]");
  for (const auto& [command, message] : std::vector<std::pair<std::string, std::string>>{
           {"stackcheck link -- ld a.o -o fw", "stackcheck: fw: no stack has a limit"},
           {fits + "--policy bad.toml -- ld a.o -o fw", "bad.toml:1"},
           {fits + "-- ld a.o -o fw >/dev/full", "can't write"},
           {fits + "-- ld a.o --oformat binary -o fw", "stackcheck: fw: "}}) {
    const Outcome outcome = work.run(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(files(), "a.c a.o bad.toml\n");
  }
  EXPECT_EQ(work.run(fits + "-- sh -c 'ld a.o -o fw; kill -9 $$' -o fw").status, 128 + 9);
  EXPECT_FALSE(exists("fw"));
}

TEST_F(PostPass, LeavesNothingWhenKilledDuringTheCheck) {
  // The policy is a pipe, so the check has begun once it has been opened for writing.
  const std::string seen = work.mustRun("mkfifo policy; " + fits +
                                        "--policy policy -- ld a.o -o fw & exec 3>policy; "
                                        "kill -STOP $!; ls; kill -9 $!");
  EXPECT_EQ(seen, "a.c\na.o\npolicy\n");
  work.mustRun("timeout 20 sh -c 'while ls -A | grep -q unchecked; do sleep 0.01; done'");
  EXPECT_FALSE(exists("fw"));
}

TEST_F(PostPass, RemovesTheOutputOfALinkerThatOutlivesIt) {
  work.run(fits + "-- sh -c 'kill -9 $PPID; ld a.o -o fw && touch linked' -o fw");
  EXPECT_EQ(
      work.run("timeout 20 sh -c 'until [ -e linked -a ! -e fw ]; do sleep 0.01; done'").status, 0);
}

TEST_F(PostPass, KeepsParallelLinksApart) {
  work.run("for i in 1 2 3 4; do " + fits + "-- ld a.o -o good$i & " + over +
           "-- ld a.o -o bad$i & done; wait");
  EXPECT_EQ(files(), "a.c a.o good1 good2 good3 good4\n");
}

}  // namespace
}  // namespace stackcheck::test
