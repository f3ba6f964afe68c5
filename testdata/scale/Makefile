# Inputs that grow to any size, for scripts/bench and tests/scale. From any folder:
#   make -f testdata/scale/Makefile cycle-100000.elf   builds cycle.s with N = 100000
#   make -f testdata/scale/Makefile members-10000.a    an archive with that many members
#   make -f testdata/scale/Makefile media.elf          firmware with about 200 KB of code
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
ASSEMBLE = x86_64-linux-gnu-as --alternate --noexecstack -I $(HERE)

.SECONDEXPANSION:
%.elf: $(HERE)$$(word 1,$$(subst -, ,$$*)).s $(HERE)macros.inc
	$(ASSEMBLE) --defsym N=$(word 2,$(subst -, ,$*)) $< -o $*.o
	x86_64-linux-gnu-ld --entry main $*.o -o $@

# Each member needs the one before it. Renaming copies is far quicker than assembling each.
members-%.a: $(HERE)members.s
	rm -rf $@ members-$* && mkdir members-$*
	$(ASSEMBLE) $< -o members-$*.o
	perl -0777 -ne 'for $$i (1..$*) { ($$this, $$last) = map { sprintf "f%07d", $$_ } $$i, $$i - 1;' \
	  -e 'open F, ">members-$*/$$this.o"; print F s/the_this/$$this/r =~ s/the_last/$$last/r }' members-$*.o
	find members-$* -name '*.o' | sort >members-$*.txt
	x86_64-linux-gnu-ar qcs $@ @members-$*.txt
	rm -r members-$*

FIRMWARE = $(HERE)../firmware
media.o: $(HERE)media.c
	arm-none-eabi-gcc -mthumb -mcpu=cortex-m3 -O2 -g -w -idirafter /usr/include -c $< -o $@
media.elf: media.o
	$(LINK_WRAPPER) arm-none-eabi-gcc -mthumb -mcpu=cortex-m3 -O2 -g -nostartfiles \
	  -T$(FIRMWARE)/cortex_m.ld $(addprefix $(FIRMWARE)/,cortex_m.c marks.c system_calls.c) $< -lm -o $@

.DELETE_ON_ERROR:
