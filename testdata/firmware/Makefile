# Example firmware. From any folder:
#   make -f testdata/firmware/Makefile nested-m4f.elf     builds nested.c for a Cortex-M4F
#   make -f testdata/firmware/Makefile nested-m4f.marks   runs it in QEMU
# A .marks file has a line for each stack: its name, and the bytes of it that were written.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
BOARDS := m0 m3 m4f rv32
OPTIMISE ?= -Os
FLAGS = $(OPTIMISE) -g -Wall -Wextra -Werror -ffunction-sections -fdata-sections -nostartfiles \
  -Wl,--gc-sections,--no-warn-rwx-segments $(EXTRA)

ARM = arm-none-eabi-gcc -mthumb -T$(HERE)cortex_m.ld $(HERE)cortex_m.c
compile_m0 = $(ARM) -mcpu=cortex-m0
compile_m3 = $(ARM) -mcpu=cortex-m3
compile_m4f = $(ARM) -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16
compile_rv32 = riscv64-unknown-elf-gcc -march=rv32imac -misa-spec=2.2 -mabi=ilp32 -ffreestanding \
  -nostdlib -T$(HERE)riscv.ld $(HERE)riscv.c

qemu_m0 = qemu-system-arm -M microbit -global nrf51-soc.sram-size=131072 -semihosting
qemu_m3 = qemu-system-arm -M mps2-an385 -semihosting
qemu_m4f = qemu-system-arm -M mps2-an386 -semihosting
qemu_rv32 = qemu-system-riscv32 -M virt -bios none

with_logger = $(HERE)system_calls.c
with_numbers = $(with_logger)
with_picture = $(with_logger) -lm -Wl,--defsym=STACK_SIZE=32K
with_shapes = $(with_logger) -lstdc++ -lm
with_tasks = $(HERE)kernel.c

define rules
%-$(1).elf: $(HERE)%.$(2) $(wildcard $(HERE)*.*)
	$$(LINK_WRAPPER) $$(compile_$(1)) $$(FLAGS) $(HERE)marks.c $$< $$(with_$$*) -o $$@
%-$(1).marks: %-$(1).elf
	timeout 60 $$(qemu_$(1)) -nographic -nic none -kernel $$< </dev/null >$$@ 2>&1
	sed -i '/^qemu.*warning/d' $$@
endef
$(foreach board,$(BOARDS),$(foreach language,c cpp,$(eval $(call rules,$(board),$(language)))))

.DELETE_ON_ERROR:
.SECONDARY:
