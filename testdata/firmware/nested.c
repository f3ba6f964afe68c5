/* Takes the worst path: each level is interrupted at its deepest. */
#include "board.h"

#ifdef __ARM_FP
static volatile float gain = 1.5f;
#define USE_FPU() gain *= gain
#else
#define USE_FPU()
#endif

NOINLINE static void sample(void) { USE_STACK(96); }

void interrupt_high(void) {
  USE_STACK(64);
  sample();
  KEEP_STACK();
}

NOINLINE static void filter(void) {
  USE_STACK(160);
  USE_FPU();
  raise_interrupt(kHigh);
  KEEP_STACK();
}

void interrupt_low(void) {
  USE_STACK(48);
  filter();
  KEEP_STACK();
}

NOINLINE static void control(void) {
  USE_STACK(400);
  USE_FPU();
  raise_interrupt(kLow);
  KEEP_STACK();
}

int main(void) {
  USE_STACK(32);
  control();
  KEEP_STACK();
  return 0;
}
