firmware: main.o stackcheck.toml
	$(GATE) $(CC) $(LDFLAGS) -nostdlib main.o -o $@
