/* `fn NAME` and `end NAME` enclose a function symbol with a size. */
.macro fn name
  .text
  .balign 4
  .globl \name
  .type \name, %function
\name:
.endm

.macro end name
  .size \name, . - \name
.endm
