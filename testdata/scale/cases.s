# One function with a loop around a switch of N cases, as in an interpreter.
.include "macros.inc"

.macro case this, next
.Lcase\this:
  mov $\this, %ebx
  call leaf
  jmp .Lloop
  .pushsection .rodata
  .quad .Lcase\this
  .popsection
.endm

.section .rodata
.Ltable:
.text
function main
  push %rbx
.Lloop:
  mov (%rdi), %eax
  cmp $N - 1, %eax
  ja .Ldone
  jmp *.Ltable(, %rax, 8)
  for_each case
.Ldone:
  pop %rbx
  ret
endfunction main

framed leaf, nop
