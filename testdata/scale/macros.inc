# Runs `body INDEX, NEXT` for each index below N.
.macro for_each body
  .set counter, 0
  .rept N
    \body %(counter), %(counter + 1)
    .set counter, counter + 1
  .endr
.endm

.macro function name
  .globl \name
  .type \name, @function
\name:
.endm

.macro endfunction name
  .size \name, . - \name
.endm

# A function with a frame of 8 bytes around one instruction.
.macro framed name, instruction:vararg
  function \name
  push %rbx
  \instruction
  pop %rbx
  ret
  endfunction \name
.endm
