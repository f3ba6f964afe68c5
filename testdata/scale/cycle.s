# A cycle of N functions. cycle.toml states its depth.
.include "macros.inc"

.macro member this, next
  function f\this
  push %rbx
  test %edi, %edi
  je .Lskip\this
  .if \next - N
    call f\next
  .else
    call f0
  .endif
.Lskip\this:
  pop %rbx
  ret
  endfunction f\this
.endm

framed main, call f0
for_each member
