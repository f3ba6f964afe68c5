#include <gmock/gmock.h>

#include "checker/report/diff.h"
#include "checker/report/fold.h"
#include "checker/report/saved.h"
#include "checker/support/error.h"
#include "checker/support/names.h"
#include "checker/support/text.h"
#include "tests/report/sample.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;
using testing::Not;

int64_t lines(const std::string& text) { return std::ranges::count(text, '\n'); }

TEST(Sizes, ReadsTheUsualForms) {
  const std::pair<const char*, Bytes> good[] = {{"2048", 2048}, {"0x800", 2048}, {"2K", 2048},
                                                {"2KiB", 2048}, {"8M", 8388608}, {"010", 10},
                                                {"0x1B", 27},   {" 2 k ", 2048}, {"0", 0}};
  for (const auto& [text, size] : good) EXPECT_EQ(parseSize(text), size) << text;
  for (const char* text : {"", "K", "-1", "1.5K", "2x", "0x", "9223372036854775807", "9999999999G",
                           "99999999999999999999"}) {
    EXPECT_EQ(parseSize(text), std::nullopt) << text;
  }
}

TEST(Names, LoseOnlyCloneSuffixes) {
  const std::pair<const char*, const char*> cases[] = {
      {"f.constprop.0.isra.0", "f"}, {"f.part.3.cold", "f"}, {"f.llvm.1234", "f"},
      {"f.lto_priv.0", "f"},         {"f.12", "f"},          {"main.init.0", "main.init.0"},
      {"io.part", "io.part"},        {".cold", ".cold"},     {"", ""}};
  for (const auto& [symbol, stem] : cases) EXPECT_EQ(withoutCloneSuffix(symbol), stem);
}

TEST(Names, AreDemangled) {
  EXPECT_EQ(demangle("_ZNK2ns1A1fEi.isra.0"), "ns::A::f(int) const.isra.0");
  EXPECT_EQ(qualifiedName("_ZNK2ns1A1fEi.isra.0"), "ns::A::f");
  EXPECT_EQ(demangle("_RNvCs1234_5crate4main"), "crate::main");
  EXPECT_EQ(demangle("_ZN29_$LT$a..B$u20$as$u20$Drop$GT$4drop17h0123456789abcdefE"),
            "<a::B as Drop>::drop");
  EXPECT_EQ(demangle("_Zbroken"), "_Zbroken");
}

TEST(Names, LoseTheirLeastTellingPartsFirst) {
  const char* symbol = "_ZNSt6vectorISt4pairIiiESaIS1_EE9push_backERKS1_";
  EXPECT_EQ(shortName(symbol, 70), "std::vector<std::pair<...>, std::allocator<...>>::push_back");
  EXPECT_EQ(shortName(symbol, 30), "std::vector<...>::push_back");
  EXPECT_EQ(shortName(symbol, 18), "std::...:push_back");
  EXPECT_EQ(shortName("_ZN3BoxISt4pairIiiEElsEi", 24), "Box<...>::operator<<");
  EXPECT_EQ(shortName("_ZN12_GLOBAL__N_14loadEi", 20), "load");
  EXPECT_EQ(shortName("ééééééééé", 12), "é...ééé");
}

TEST(Names, CantSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae·é"),
            R"(a\x1b[2J\x0a\xff\xc2\x9b\xe2\x80\xae·é)");
}

TEST(Names, NearOnesAreSuggested) {
  NearNames near("prase");
  for (const char* symbol : {"main", "_ZN4json5parseEv", "do_prase_all", "unrelated"}) {
    near.consider(symbol);
  }
  EXPECT_EQ(near.hint(), R"(; did you mean "json::parse" or "do_prase_all"?)");
}

TEST(Fold, KeepsTheTotalTheEndsAndTheLargestFrame) {
  for (FunctionId size = 1; size < 40; ++size) {
    for (size_t most = 3; most < 20; ++most) {
      Chain chain;
      for (FunctionId i = 0; i < size; ++i) chain.push_back({i, i == size / 2 ? 1000 : 8});
      const Chain folded = foldChain(chain, most);
      EXPECT_LE(folded.size(), most);
      EXPECT_EQ(totalBytes(folded), 1000 + 8 * (size - 1));
      EXPECT_EQ(folded.back().function, size - 1);
      EXPECT_TRUE(most < 5 || std::ranges::count(folded, size / 2, &Step::function) == 1);
    }
  }
}

TEST(Text, ShowsFailuresFirst) {
  EXPECT_EQ(firmware().text(),
            R"(fw.elf: Cortex-M3, FreeRTOS. 9 functions, 1 of 1 indirect call resolved.

STACK        BOUND  LIMIT  FREE
fmt_task      2292   2048  -244  OVER
json_task        ?   4096     ?  UNPROVEN
main + IRQs    156   2048  1892  fits

fmt_task can use 2292 bytes, 244 over its limit (from xTaskCreate at main.c:88):
    24  fmt_task       work.c:41
   136  snprintf       work.c:51  calls a pointer
  2000  convert        work.c:61                   <- 87%
    64  put            work.c:70
    68  saved context

json_task has no bound: print_value calls itself, 88 bytes a level (work.c:91).
  State the most levels in stackcheck.toml:
    [[recursion]]
    function = "print_value"
    depth = "?"
  Its known calls take 188 bytes.

Assumed:
  No task is created at run time.
)");
}

TEST(Text, ShowsEachHandlersShare) {
  Sample sample = firmware();
  sample.program.stacks.resize(1);
  EXPECT_THAT(sample.text(), HasSubstr(R"(
main + IRQs uses at most 156 bytes, 1892 under its limit (from __stack_size):
    16  main  work.c:11
    64  put   work.c:70
  Handlers add 76 bytes, with what is saved on entry:
    76  UART_Handler     work.c:30
  (44)  SysTick_Handler  work.c:20  not nested with the others
)"));
}

TEST(Text, ListsAHandlerOfSeveralVectorsOnce) {
  Sample sample = firmware();
  sample.program.stacks.resize(1);
  Layer& layer = sample.program.stacks.front().layers.front();
  layer = {std::vector(3, layer.additions.front()), 3};
  EXPECT_THAT(sample.text(), HasSubstr(":\n  132  SysTick_Handler (3 vectors)  work.c:20\n\n"));
}

TEST(Text, AddsTheReturningChainToOneThatAborts) {
  Sample sample = firmware();
  sample.program.functions[sample.named("convert")].returns = false;
  EXPECT_THAT(sample.text(), HasSubstr(R"(
  convert never returns. The worst chain with no such call takes 292 bytes:
    24  fmt_task               work.c:41
   136  snprintf               work.c:51  calls a pointer
    64  put                    work.c:70
    68  the rest of the stack
  If calls of it needn't fit, say so in stackcheck.toml:
    [[never]]
    chain = ["/./", "convert"]
)"));
}

TEST(Text, SaysWhoCallsCodeOutsideTheInput) {
  Sample sample;
  const FunctionId caller = sample.function("read_serial", 8), rom = sample.function("rom", 0);
  sample.program.functions[rom].external = true;
  sample.program.functions[rom].causes = {{CauseKind::External, rom, 0, "isn't in the input"}};
  sample.callThrough(caller, {rom});
  sample.stack(caller, 64);
  EXPECT_THAT(sample.text(),
              HasSubstr("rom isn't in the input (called by read_serial at work.c:11).\n"));
}

TEST(Text, NeverShowsAnUnknownAsABound) {
  Sample sample = firmware();
  sample.program.stacks.back().limit = 100;
  EXPECT_THAT(sample.text(), testing::ContainsRegex(R"(json_task +[0-9]+\+ +100 +-[0-9]+  OVER)"));
  EXPECT_THAT(sample.text(), HasSubstr("bytes or more, "));
  EXPECT_THAT(sample.text(), HasSubstr("json_task has no bound: print_value"));
}

TEST(Text, FoldsAVeryLongChain) {
  Sample sample;
  for (FunctionId i = 0; i < 100'000; ++i) {
    sample.function("f" + std::to_string(i), i == 54'321 ? 4000 : 8);
    if (i > 0) sample.call(i - 1, i);
  }
  sample.stack(0, 800);
  const std::string text = sample.text();
  EXPECT_LE(lines(text), 50);
  EXPECT_THAT(text, HasSubstr("4000  f54321"));
  EXPECT_THAT(text, HasSubstr("  f99999"));
}

TEST(Text, FitsAScreenWhateverItHolds) {
  const std::string longText(3000, 'x');
  Sample sample = firmwareNamed(longText);
  sample.program.notes.assign(500, longText);
  sample.program.assumptions.assign(500, longText);
  for (int i = 0; i < 2000; ++i) {
    const FunctionId id = sample.function(longText, 16);
    sample.program.functions[id].causes.assign(3, {CauseKind::Dynamic, id, 0x100, longText});
    sample.call(id, id - 1);
    sample.program.stacks.front().layers.push_back({{{id, 36, "exception frame"}}});
    if (i % 10 == 0) sample.stack(id, 8000);
  }
  const std::string text = sample.text();
  EXPECT_LE(lines(text), 50);
  EXPECT_LE(text.size(), 5000);
}

TEST(Text, ShowsTheLeastRoomWhenManyStacksFit) {
  Sample sample;
  for (int i = 0; i < 700; ++i) sample.stack(sample.function("f" + std::to_string(i), i), 800);
  const std::string text = sample.text();
  EXPECT_THAT(text, HasSubstr("FREE\nf699     699    800   101  fits\n"));
  EXPECT_THAT(text, HasSubstr("... and 680 that fit\n\nf699 uses at most 699 bytes, 101 under"));
  EXPECT_THAT(sample.text(Length::Whole), HasSubstr("\nf0 uses at most 0 bytes"));
}

TEST(Init, PrintsASharedRuleOnce) {
  Sample sample = firmware();
  const FunctionId put = sample.named("put");
  sample.program.functions[put].causes = {{CauseKind::Dynamic, put, 0x701, "allocates"}};
  const std::string text = sample.render(writeQuestions);
  EXPECT_THAT(text, HasSubstr("\n# work.c:71: put allocates.\n"));
  EXPECT_THAT(text, testing::EndsWith(".\n" + sample.rule));
  EXPECT_EQ(text.find("[[recursion]]"), text.rfind("[[recursion]]"));
}

// convert is now a clone with 100 bytes more, and put has a new callee.
Sample grownFirmware() {
  Sample sample = firmware();
  Function& convert = sample.program.functions[sample.named("convert")];
  convert.name = "convert.constprop.0";
  convert.frame = convert.calls.front().depth = 2100;
  sample.call(sample.named("put"), sample.function("log", 12));
  return sample;
}

std::string diff(const Subject& before, const Subject& after, decltype(writeDiffText) write) {
  return written([&](Output& out) { write(out, compare(before, after), {.mostGrowth = 64}); });
}

TEST(Diff, NamesTheFramesAndCallsBehindEachChange) {
  EXPECT_EQ(diff(firmware().solved(), grownFirmware().solved(), writeDiffText),
            R"(fw.elf -> fw.elf: 2 of 3 stacks changed.

STACK         OLD   NEW  CHANGE  LIMIT
fmt_task     2292  2404    +112   2048  OVER
main + IRQs   156   168     +12   2048  fits

fmt_task grew by 112 bytes:
   +12  log                  new call from put
  +100  convert.constprop.0  2000 -> 2100

main + IRQs grew by 12 bytes:
  +12  log  new call from put

Frames that changed, on any chain:
  +100  convert.constprop.0  2000 -> 2100

FAILED: fmt_task grew by more than 64 bytes or gained a cause.
)");
}

TEST(Diff, QuotesNamesInMarkdown) {
  Sample after = grownFirmware();
  after.program.functions.back().name = "`a|<b>";
  EXPECT_THAT(diff(firmware().solved(), after.solved(), writeDiffMarkdown),
              HasSubstr("|--:|---|---|\n| +12 | `` `a\\|<b> `` | new call from `put` |\n"));
}

TEST(Diff, FailsWhenAStackLosesItsBound) {
  Sample after = firmware();
  const FunctionId tick = after.named("SysTick_Handler");
  after.program.functions[tick].causes = {{CauseKind::Dynamic, tick, 0x201, "allocates"}};
  const std::string text = diff(firmware().solved(), after.solved(), writeDiffText);
  EXPECT_THAT(text, HasSubstr("main + IRQs  156  156+       ?   2048  fits -> UNPROVEN\n"));
  EXPECT_THAT(text, HasSubstr("new cause  SysTick_Handler allocates\n"));
  EXPECT_THAT(text, HasSubstr("FAILED: main + IRQs"));
}

TEST(Diff, KeepsStaticFunctionsOfOneNameApart) {
  Sample before;
  before.program.functions[before.function("init", 500)].file = "a.c";
  before.program.functions[before.function("init", 8)].file = "b.c";
  Sample after = before;
  after.program.functions.back().frame = 24;
  EXPECT_THAT(diff(before.solved(), after.solved(), writeDiffText),
              HasSubstr("+16  init  8 -> 24"));
}

TEST(Diff, ReadsASavedReportAsTheAnalysisItself) {
  const SourceMap none;
  const auto before = parseSavedReport("\xef\xbb\xbf\r\n" + firmware().render(writeJson), "fw.elf");
  const auto after = parseSavedReport(grownFirmware().render(writeJson), "fw.elf");
  EXPECT_EQ(diff({before->program, before->result, none}, {after->program, after->result, none},
                 writeDiffJson),
            diff(firmware().solved(), grownFirmware().solved(), writeDiffJson));
  EXPECT_THAT(diff({before->program, before->result, none}, firmware().solved(), writeDiffText),
              Not(HasSubstr("FAILED")));
}

TEST(Diff, FindsNoNewCauseWhereASavedListWasCut) {
  Sample sample;
  const FunctionId hub = sample.function("hub", 8);
  for (int i = 0; i < 330; ++i) {
    const FunctionId id = sample.function("f" + std::to_string(i), 8);
    sample.program.functions[id].causes = {{CauseKind::Dynamic, id, 0x100, "allocates"}};
    sample.call(hub, id);
    sample.stack(hub, std::nullopt);
  }
  const std::string json = sample.render(writeJson);
  ASSERT_NE(json.find("\"more_causes\""), std::string::npos);
  const auto saved = parseSavedReport(json, "fw.elf");
  EXPECT_EQ(compare({saved->program, saved->result, sample}, sample.solved()).unchangedStacks, 330);
}

TEST(Diff, RefusesWhatIsNoReport) {
  const std::pair<std::string, const char*> cases[] = {
      {"{}", "\"schema\" is missing or malformed"},
      {R"({"schema": 2})", "its schema is 2, not 1"},
      {R"({"schema": 1, "functions": [{"name": 3}]})", "\"name\" is missing or malformed"},
      {R"({"schema": 1, "functions": [7]})", "\"functions\" is missing or malformed"},
      {R"({"schema": 1, "functions": [{"na)", "it is cut short"},
      {"{\"a\":" + std::string(100'000, '['), "it is nested too deeply"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parseSavedReport(each.first, "a.json"); },
                testing::ThrowsMessage<InputError>(
                    std::string("a.json: not a stackcheck report: ") + each.second));
  }
}

}  // namespace
}  // namespace stackcheck::test
