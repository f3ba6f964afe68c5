#include "checker/image/debug_info.h"
#include "tests/image/fixture.h"

namespace stackcheck::test {
namespace {

using testing::EndsWith;
using DebugInfo = ImageTest;

constexpr const char* kLines = R"(void sink(void*);
static inline __attribute__((always_inline)) void inner(void) {
  int small[4];
  sink(small);
}
void _start(void) { char buffer[100];
  sink(buffer);
  inner();
  sink(0);
}
)";

TEST_F(DebugInfo, LinesInlinedCallsAndLocalsInEveryFormat) {
  write("src/a.c", kLines);
  write("sink.s", ".global sink; .type sink, %function; sink: nop");
  const char* const commands[] = {
      "gcc -gdwarf-2",
      "gcc -gdwarf-4 -gz",
      "gcc -g -flto",
      "gcc -g -gdwarf64",
      "clang-22 -g -gz=zstd -fuse-ld=lld",
      "arm-none-eabi-gcc -g -mcpu=cortex-m0",
      "riscv64-unknown-elf-gcc -g",
  };
  for (const std::string command : commands) {
    const std::string compile = command + " -O1 -nostdlib -Wno-unused-command-line-argument ";
    mustRun(compile + "-c src/a.c sink.s && " + compile + "a.o sink.o -o a");
    for (const std::string input : {"a", "sink.o a.o"}) {
      if (input != "a" && command.ends_with("-flto")) continue;
      SCOPED_TRACE(command + ": " + input);
      const Image image = load(input);
      const auto lines = makeSourceMap(image);
      const SourceLocation start = lines->locate(addressOf(image, "_start"));
      EXPECT_EQ(start.file, path("src/a.c"));
      EXPECT_EQ(start.line, 6U);
      EXPECT_THAT(lines->locals(addressOf(image, "_start")),
                  testing::ElementsAre(testing::FieldsAre("buffer", "char[100]", 100),
                                       testing::FieldsAre("small", "int[4]", 16)));
      EXPECT_THAT(lines->rangesOf("rc/a.c", 4), testing::IsEmpty());
      const std::vector<AddressRange> call = lines->rangesOf("src/a.c", 4);
      ASSERT_FALSE(call.empty());
      EXPECT_THAT(lines->inlinedAt(call.back().end - 1),
                  testing::ElementsAre(testing::FieldsAre(EndsWith("a.c"), 4, "inner"),
                                       testing::FieldsAre(EndsWith("a.c"), 8, "_start")));
    }
  }
}

TEST_F(DebugInfo, DiscardedCodeLendsNoLinesToCodeNearZero) {
  write("a.c", R"(volatile int v;
    void dead(void) { char big[99]; big[v] = v; v = 1; v = 2; v = 3; v = 4; v = big[v]; }
    void _start(void) { v = 1; }
    void second(void) { v = 2; })");
  for (const std::string origin : {"0", "8"}) {
    SCOPED_TRACE(origin);
    mustRun(
        "arm-none-eabi-gcc -mcpu=cortex-m3 -g -O1 -nostdlib -ffunction-sections a.c -o a "
        "-Wl,--gc-sections,-u,second,-Ttext=" +
        origin);
    const Image image = load("a");
    const auto lines = makeSourceMap(image);
    EXPECT_EQ(lines->locate(addressOf(image, "_start")).line, 3U);
    EXPECT_EQ(lines->locate(addressOf(image, "second")).line, 4U);
    EXPECT_THAT(lines->locals(addressOf(image, "_start")), testing::IsEmpty());
    EXPECT_THAT(lines->rangesOf("a.c", 2), testing::IsEmpty());
  }
}

TEST_F(DebugInfo, TypesAgreeAcrossUnits) {
  write("a.c", R"(
    struct hidden; struct hidden* opaque;
    typedef int (*Handler)(struct hidden*);
    struct { long n; Handler same[2]; void (*other)(int); void (*bare)();
             union { long i; Handler h; } mixed; } table[3];
    struct { long n; Handler rest[]; }* open;
    void sink(void*);
    Handler _start(Handler argument) { Handler slot = argument; sink(&slot); return slot; })");
  write("b.c",
        "struct hidden { long n; int (*call)(struct hidden* const); } defined;"
        "void sink(void* p) {}");
  for (const std::string compiler : {"gcc", "gcc -gdwarf-2 -gstrict-dwarf", "clang-22"}) {
    SCOPED_TRACE(compiler);
    // Since C23, `()` is a prototype too.
    mustRun(compiler + " -std=c17 -g -O1 -nostdlib a.c b.c -o a");
    const Image image = load("a");
    const auto types = makeDebugTypes(image);
    const auto typeOf = [&](const char* name) {
      return types->globalAt(addressOf(image, name)).type;
    };
    const auto signatureAt = [&](TypeId type, Bytes offset) {
      return types->signatures(types->scalarAt(type, offset));
    };
    const auto handler = types->signatures(types->returnType(addressOf(image, "_start")));
    ASSERT_EQ(handler.size(), 1U);
    EXPECT_EQ(types->globalAt(addressOf(image, "table") + 100).address, addressOf(image, "table"));
    EXPECT_EQ(signatureAt(typeOf("table"), 48 + 16), handler);
    EXPECT_THAT(signatureAt(typeOf("table"), 24), testing::ElementsAre(testing::Ne(handler[0])));
    EXPECT_THAT(signatureAt(typeOf("table"), 32), testing::IsEmpty());
    EXPECT_EQ(signatureAt(typeOf("table"), 40), handler);
    EXPECT_EQ(signatureAt(types->pointee(typeOf("opaque")), 8), handler);
    EXPECT_EQ(types->scalarAt(types->pointee(typeOf("opaque")), 24), kNoType);
    EXPECT_EQ(signatureAt(types->pointee(typeOf("open")), 16), handler);

    constexpr uint16_t kRdi = 5;
    const auto variables = types->variables(addressOf(image, "_start"));
    const auto has = [&](bool inRegister) {
      return std::ranges::any_of(variables, [&](const VariableLocation& at) {
        return types->signatures(at.type) == handler && at.size == 8 &&
               (inRegister ? at.kind == at.InRegister && at.dwarfRegister == kRdi
                           : at.kind != at.InRegister);
      });
    };
    EXPECT_TRUE(has(true));
    EXPECT_TRUE(has(false));
  }
}

}  // namespace
}  // namespace stackcheck::test
