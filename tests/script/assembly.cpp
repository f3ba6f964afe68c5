#include "tests/script/assembly.h"

#include "checker/script/lower.h"

namespace stackcheck::test {
namespace {

std::string fill(std::string pattern, const std::string& value) {
  for (size_t at = 0; (at = pattern.find('$', at)) != std::string::npos; at += value.size()) {
    pattern.replace(at, 1, value);
  }
  return pattern + "\n";
}

std::string bodyOf(const Program& program, const Function& function, const Dialect& dialect,
                   const std::string& prefix) {
  std::string calls;
  std::string jumps;
  for (const CallSite& call : function.calls) {
    const std::string target = call.indirect() ? "_pointee" : program.functions[call.target].name;
    const std::string& pattern = call.tail         ? dialect.jump
                                 : call.indirect() ? dialect.callPointer
                                                   : dialect.call;
    // A call that is always made would keep a recursive function from ever returning.
    (call.tail ? jumps : calls) += dialect.skip + "\n" + fill(pattern, prefix + target) + "1:\n";
  }
  if (!calls.empty()) calls = dialect.saveLink + "\n" + calls + dialect.restoreLink + "\n";
  const std::string frame = std::to_string(function.frame);
  return fill(dialect.enter, frame) + calls + fill(dialect.leave, frame) + jumps + dialect.ret;
}

}  // namespace

const std::vector<Dialect>& dialects() {
  static const std::vector<Dialect> kDialects = {
      {"amd64", "x86_64-linux", ".intel_syntax noprefix", "sub rsp, $", "add rsp, $", "", "",
       "test eax, eax; jz 1f", "call $", "lea rcx, [rip + $]; call rcx", "jmp $", "ret"},
      {"386", "i386-linux", ".intel_syntax noprefix", "sub esp, $", "add esp, $", "", "",
       "test eax, eax; jz 1f", "call $", "mov ecx, offset $; call ecx", "jmp $", "ret"},
      {"arm", "thumbv7m-none-eabi", ".syntax unified; .thumb",
       "movw r3, #($ & 0xffff); movt r3, #($ >> 16); sub sp, sp, r3",
       "movw r3, #($ & 0xffff); movt r3, #($ >> 16); add sp, sp, r3", "str lr, [sp]",
       "ldr lr, [sp]", "cbz r0, 1f", "bl $", "movw r3, :lower16:$; movt r3, :upper16:$; blx r3",
       "b.w $", "bx lr"},
      {"arm64", "aarch64-linux", "", "sub sp, sp, #($ >> 12), lsl 12; sub sp, sp, #($ & 0xfff)",
       "add sp, sp, #($ >> 12), lsl 12; add sp, sp, #($ & 0xfff)", "str x30, [sp]", "ldr x30, [sp]",
       "cbz x0, 1f", "bl $", "adr x9, $; blr x9", "b $", "ret"},
      {"riscv64", "riscv64-linux", "", "li t1, $; sub sp, sp, t1", "li t1, $; add sp, sp, t1",
       "sd ra, 0(sp)", "ld ra, 0(sp)", "beqz a0, 1f", "call $", "lla t2, $; jalr t2", "tail $",
       "ret"},
  };
  return kDialects;
}

std::string lowerToAssembly(const ScriptCase& scriptCase, const Dialect& dialect,
                            const std::string& prefix, std::vector<std::string>& splitting) {
  std::optional<Program> program =
      lowerCase(scriptCase, *findGoArchitecture(dialect.goArchitecture), std::nullopt);
  if (!program) return "";
  program->functions.back().name = "_pointee";
  std::string text;
  for (const Function& function : program->functions) {
    const std::string name = prefix + function.name;
    if (function.checkCost) splitting.push_back(name);
    text += fill(".globl $; .type $, %function; $:", name) +
            bodyOf(*program, function, dialect, prefix) + fill("\n.size $, . - $", name);
  }
  return text;
}

}  // namespace stackcheck::test
