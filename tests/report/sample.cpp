#include "tests/report/sample.h"

#include <llvm/Support/raw_ostream.h>

#include <algorithm>

#include "checker/solve/solve.h"

namespace stackcheck::test {

FunctionId Sample::function(const std::string& name, Bytes frame) {
  const auto id = static_cast<FunctionId>(program.functions.size());
  program.functions.push_back({.name = name, .address = 0x100 * (id + 1ULL), .frame = frame});
  return id;
}

CallSite& Sample::call(FunctionId caller, FunctionId callee) {
  Function& from = program.functions[caller];
  return from.calls.emplace_back(
      CallSite{from.address + from.calls.size() + 1, from.frame, callee});
}

void Sample::callThrough(FunctionId caller, const std::vector<FunctionId>& targets) {
  call(caller, kNoFunction).targets = static_cast<TargetSetId>(program.targetSets.size());
  program.targetSets.push_back({targets, Method::Table});
}

Stack& Sample::stack(FunctionId entry, std::optional<Bytes> limit) {
  return program.stacks.emplace_back(Stack{program.functions[entry].name, entry, limit, "--entry"});
}

FunctionId Sample::named(std::string_view name) const {
  return std::ranges::find(program.functions, name, &Function::name) - program.functions.begin();
}

SourceLocation Sample::locate(Address address) const {
  return {file, static_cast<uint32_t>(address / 0x100 * 10 + address % 0x100)};
}

Subject Sample::solved() {
  result = solve(program);
  for (Cause& cause : result.causes) cause.rule = rule;
  return {program, result, *this};
}

std::string Sample::render(const std::function<void(Output&, const Subject&)>& write) {
  return written([&](Output& out) { write(out, solved()); });
}

std::string Sample::text(Length length) {
  return render([&](Output& out, const Subject& subject) { writeText(out, subject, length); });
}

Sample firmware() {
  Sample sample;
  sample.program.traits = {"Cortex-M3", "FreeRTOS"};
  sample.program.assumptions = {"No task is created at run time."};
  const FunctionId main = sample.function("main", 16);
  const FunctionId tick = sample.function("SysTick_Handler", 8);
  const FunctionId uart = sample.function("UART_Handler", 40);
  const FunctionId format = sample.function("fmt_task", 24);
  const FunctionId print = sample.function("snprintf", 136);
  const FunctionId convert = sample.function("convert", 2000);
  const FunctionId put = sample.function("put", 64);
  const FunctionId json = sample.function("json_task", 32);
  const FunctionId value = sample.function("print_value", 88);
  sample.call(main, put);
  sample.call(format, print);
  sample.callThrough(print, {convert, put});
  sample.call(convert, put);
  sample.call(json, value);
  sample.call(value, value);

  const Layer context = {{{kNoFunction, 68, "saved context"}}};
  sample.stack(main, 2048) = {"main + IRQs",
                              main,
                              2048,
                              "__stack_size",
                              {{{{tick, 36, "exception frame"}, {uart, 36, "exception frame"}}}}};
  sample.stack(format, 2048) = {"fmt_task", format, 2048, "xTaskCreate at main.c:88", {context}};
  sample.stack(json, 4096).layers = {context};
  return sample;
}

Sample firmwareNamed(const std::string& text) {
  Sample sample = firmware();
  Program& program = sample.program;
  program.name = sample.file = text;
  sample.rule = "# " + text;
  program.traits = program.notes = program.assumptions = {text};
  for (Function& function : program.functions) function.name = function.file = text;
  for (Stack& stack : program.stacks) {
    stack.name = stack.limitSource = stack.layers.front().additions.front().overheadName = text;
  }
  program.stacks.back().causes.push_back({.kind = CauseKind::Task, .message = text});
  return sample;
}

std::string written(const Writer& write) {
  std::string text;
  llvm::raw_string_ostream out(text);
  write(out);
  return text;
}

}  // namespace stackcheck::test
