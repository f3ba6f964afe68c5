// Firmware for the tests of build systems. Its stack needs a little over 600 bytes.
__attribute__((noinline)) void sample(int channel) {
  volatile char buffer[600];
  buffer[channel] = 1;
}

void _start(void) {
  for (;;) sample(1);
}
