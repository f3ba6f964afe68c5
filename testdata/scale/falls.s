# N functions with no frame, then N with an open one, that each fall into the next.
.include "macros.inc"

.macro bare this, next
  function bare\this
  inc %eax
  endfunction bare\this
.endm
.macro inner this, next
  function inner\this
  inc %eax
  endfunction inner\this
.endm

framed main, call bare0
for_each bare
function opens
  push %rbx
endfunction opens
for_each inner
function closes
  pop %rbx
  ret
endfunction closes
