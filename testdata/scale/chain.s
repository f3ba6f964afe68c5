# A chain of N calls to a function that never returns, which each caller learns from its callee.
.include "macros.inc"

.macro link this, next
  framed f\this, call f\next
.endm
.macro finish last
  function f\last
  jmp f\last
  endfunction f\last
.endm

framed main, call f0
for_each link
finish %(N)
