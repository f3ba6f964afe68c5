/* A data logger: interrupts take readings, and commands from a table format them with newlib. */
#include <stdio.h>

#include "board.h"

enum { kReadings = 8 };

static volatile int readings[kReadings];
static volatile unsigned next_reading;
char reply[96];

void interrupt_high(void) {
  readings[next_reading % kReadings] = 215 + next_reading;
  ++next_reading;
}

void interrupt_low(void) {
  USE_STACK(64);
  raise_interrupt(kHigh);
  KEEP_STACK();
}

static void show_count(void) { snprintf(reply, sizeof reply, "%u readings", next_reading); }

static void show_mean(void) {
  double sum = 0;
  for (int i = 0; i < kReadings; ++i) sum += readings[i];
  snprintf(reply, sizeof reply, "mean %f degrees", sum / kReadings / 10);
}

static void (*const kCommands[])(void) = {show_count, show_mean};

NOINLINE static void run_command(unsigned number) { kCommands[number % 2](); }

int main(void) {
  while (next_reading < kReadings) {
    raise_interrupt(kLow);
    run_command(next_reading);
  }
  return 0;
}
