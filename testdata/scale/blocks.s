# One function with N blocks, in loops that overlap, so that a change at the end reaches the start.
# Each stores to a slot of its own.
.include "macros.inc"

.macro block this, next
.Lblock\this:
  add $1, %ebx
  mov %ebx, 128 + 8 * \this(%rsp)
  call leaf
  cmp $\this, %eax
  .if \this & 1
    je .Lblock\next
  .else
    back_to %(\this * 7 / 8)
  .endif
.endm
.macro back_to index
  jb .Lblock\index
.endm
.macro finish last
.Lblock\last:
.endm

function main
  push %rbx
  sub $64, %rsp
  xor %ebx, %ebx
  for_each block
  finish %(N)
  add $64, %rsp
  pop %rbx
  ret
endfunction main

framed leaf, nop
