# N indirect calls, each through one variable that N functions are stored in.
.include "macros.inc"

.macro site this, next
  function site\this
  push %rbx
  movq $target\this, handler
  call *handler
  pop %rbx
  ret
  endfunction site\this
  framed target\this, nop
.endm
.macro call_site this, next
  call site\this
.endm

function main
  for_each call_site
  ret
endfunction main
for_each site

.data
.type handler, @object
.size handler, 8
handler: .quad 0
