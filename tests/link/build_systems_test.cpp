#include <gmock/gmock.h>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;

// One installation for all tests, in a folder whose name has a space.
const std::string& prefix() {
  static const Workspace kRoot;
  static const std::string kPrefix = [] {
    kRoot.mustRun("cmake --install " + programPath().parent_path().string() +
                  " --prefix first && mv first 'the prefix'");
    return "'" + kRoot.path("the prefix").string() + "'";
  }();
  return kPrefix;
}

class Gated : public testing::Test {
 protected:
  Gated() { work.mustRun("cp -r \"$TESTDATA\"/gated/. ."); }

  Outcome run(const std::string& command) const {
    return work.run("PREFIX=" + installed + "; PATH=\"$PREFIX/bin:$PATH\"; (" + command + ") 2>&1");
  }

  // It must pass, then fail once the policy is tightened, and fail again with nothing changed.
  void expectGate(const std::string& build, const std::string& output) const {
    const Outcome first = run(build);
    ASSERT_EQ(first.status, 0) << first.out;
    EXPECT_TRUE(std::filesystem::exists(work.path(output)));
    work.mustRun("sleep 0.02; sed -i s/2048/256/ stackcheck.toml");
    for (int attempt = 0; attempt < 2; ++attempt) {
      const Outcome outcome = run(build);
      EXPECT_NE(outcome.status, 0);
      EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("over its limit"), HasSubstr("sample")));
    }
  }

  void expectCMakeGate(const std::string& generator) const {
    const Outcome configured = run("cmake -S . -B out --toolchain cortex-m3.cmake -G " + generator);
    ASSERT_EQ(configured.status, 0) << configured.out;
    expectGate("cmake --build out", "out/firmware");
    EXPECT_FALSE(std::filesystem::exists(work.path("out/firmware")));
  }

  Workspace work;
  std::string installed = prefix();
};

TEST_F(Gated, CMakeCrossBuild) { expectCMakeGate("Ninja"); }

TEST_F(Gated, CMakeCrossBuildWithTheDebianPackage) {
  work.mustRun("cpack --config " + (programPath().parent_path() / "CPackConfig.cmake").string() +
               " -B package && dpkg-deb -x package/*.deb root");
  EXPECT_THAT(work.mustRun("dpkg-deb -f package/*.deb Depends"), HasSubstr("libc6"));
  EXPECT_THAT(work.mustRun("root/usr/bin/stackcheck --version"),
              testing::StartsWith("stackcheck "));
  work.mustRun("test -f root/usr/include/stackcheck.h -a -f root/usr/share/man/man1/stackcheck.1");
  installed = work.path("root/usr");
  expectCMakeGate("'Unix Makefiles'");
}

TEST_F(Gated, CMakeNeverPassesALinkThatItCannotWrap) {
  work.write("start.s", ".globl _start\n_start: b _start\n");
  work.mustRun("sed -i 's/main.c/start.s/; s/firmware C/firmware C ASM/' CMakeLists.txt");
  const Outcome outcome = run("cmake -S . -B out --toolchain cortex-m3.cmake && cmake --build out");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("stackcheck-needs-LINKER_LANGUAGE-C-or-CXX"));
}

TEST_F(Gated, MakeWithTheLinkCommand) {
  expectGate("make GATE='stackcheck link --' CC='arm-none-eabi-gcc -O2'", "firmware");
}

class Shims : public Gated, public testing::WithParamInterface<std::string> {};

TEST_P(Shims, GateMake) {
  expectGate("make CC='" + GetParam() + "' LDFLAGS=\"-B'$PREFIX/lib/stackcheck/shims'\"",
             "firmware");
}

INSTANTIATE_TEST_SUITE_P(Link, Shims,
                         testing::Values("gcc -flto", "gcc -fuse-ld=gold", "gcc -fuse-ld=mold",
                                         "clang-22", "arm-none-eabi-gcc -mcpu=cortex-m3",
                                         "aarch64-linux-gnu-gcc"));

TEST_F(Gated, Meson) {
  const Outcome configured = run("PKG_CONFIG_PATH=\"$PREFIX/share/pkgconfig\" meson setup out");
  ASSERT_EQ(configured.status, 0) << configured.out;
  expectGate("ninja -C out", "out/firmware");
}

TEST_F(Gated, Cargo) {
  work.mustRun("cp -r rust/. .");
  expectGate("cargo build --release --offline", "target/release/firmware");
}

TEST_F(Gated, GoToolexec) {
  work.mustRun("rm *.c stackcheck.toml; cp \"$TESTDATA\"/nosplit/go/* .");
  const std::string build =
      "GOCACHE=$PWD/cache /usr/lib/go-1.19/bin/go build -toolexec stackcheck-go";
  const Outcome first = run(build);
  ASSERT_EQ(first.status, 0) << first.out;
  EXPECT_EQ(work.run("./chains").err, "1\n");
  const Outcome tighter = run("STACKCHECK_OPTIONS='--limit 600' " + build);
  EXPECT_NE(tighter.status, 0);
  EXPECT_THAT(tighter.out, HasSubstr("main.outer can use"));
}

}  // namespace
}  // namespace stackcheck::test
