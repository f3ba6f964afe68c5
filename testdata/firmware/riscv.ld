MEMORY { RAM (rwx) : ORIGIN = 0x80000000, LENGTH = 64K }
ENTRY(_start)
SECTIONS {
  .text : { KEEP(*(.start)) *(.text*) } > RAM
  .rodata : { *(.rodata* .srodata*) } > RAM
  .data : { *(.data* .sdata*) } > RAM
  .bss : { *(.sbss* .bss*) *(COMMON) } > RAM
  __StackTop = ORIGIN(RAM) + LENGTH(RAM);
  __StackLimit = __StackTop - 4K;
}
