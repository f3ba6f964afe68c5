/* What the examples need of a board that QEMU emulates. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NOINLINE __attribute__((noinline))
/* A local array that is really written, so that it leaves its mark on a painted stack. */
#define USE_STACK(bytes)                            \
  volatile uint8_t scratch[bytes];                  \
  for (int i = 0; i < (bytes); ++i) scratch[i] = 0; \
  (void)scratch[0]
/* Keeps the array in use, where the compiler would otherwise end with a tail call. */
#define KEEP_STACK() (void)scratch[0]

/* Runs `interrupt_low` or `interrupt_high` before it returns. The second preempts the first. */
enum Interrupt { kLow, kHigh };
void raise_interrupt(enum Interrupt interrupt);
void interrupt_low(void);
void interrupt_high(void);

void print(const char* text);
__attribute__((noreturn)) void power_off(void);

#define PAINT 0xa5a5a5a5
void paint_main_stack(void);
/* Prints the name, and how many bytes below `top` are no longer painted. */
void print_mark(const char* name, const uint32_t* bottom, const uint32_t* top);
void print_main_mark(void);

#ifdef __cplusplus
}
#endif
