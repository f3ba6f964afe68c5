/* The stack is named as CMSIS does. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 256K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(Reset_Handler)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > FLASH
  .rodata : { *(.rodata*) } > FLASH
  .ARM.extab : { *(.ARM.extab*) } > FLASH
  .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > FLASH
  .data : ALIGN(8) { __data_start = .; *(.data*) . = ALIGN(8); __data_end = .; } > RAM AT > FLASH
  __data_source = LOADADDR(.data);
  .bss : { *(.bss*) *(COMMON) . = ALIGN(8); __bss_end = .; } > RAM
  __StackTop = ORIGIN(RAM) + LENGTH(RAM);
  __StackLimit = __StackTop - (DEFINED(STACK_SIZE) ? STACK_SIZE : 4K);
}
