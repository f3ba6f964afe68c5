/* Start-up code for QEMU's micro:bit and MPS2 boards. Output goes through semihosting. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define NVIC_ENABLE REGISTER(0xe000e100)
#define NVIC_PEND REGISTER(0xe000e200)
#define NVIC_PRIORITIES REGISTER(0xe000e400)
#define CPACR REGISTER(0xe000ed88)

extern uint32_t __StackTop[], __data_start[], __data_end[], __data_source[], __bss_end[];
int main(void);

static void semihost(int operation, const void* argument) {
  register int r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char* text) { semihost(0x04, text); }

void power_off(void) {
  for (;;) semihost(0x18, (void*)0x20026);
}

void raise_interrupt(enum Interrupt interrupt) {
  NVIC_PEND = 1u << interrupt;
  __asm__ volatile("dsb; isb" ::: "memory");
}

void Reset_Handler(void) {
#ifdef __ARM_FP
  CPACR |= 0xf << 20;
  __asm__ volatile("dsb; isb" ::: "memory");
#endif
  const uint32_t* source = __data_source;
  volatile uint32_t* word = __data_start;
  while (word < __data_end) *word++ = *source++;
  while (word < __bss_end) *word++ = 0;
  paint_main_stack();
  NVIC_PRIORITIES = 0x80 << 8 * kLow | 0x40 << 8 * kHigh;
  NVIC_ENABLE = 1 << kLow | 1 << kHigh;
  main();
  print_main_mark();
  power_off();
}

void Default_Handler(void) {
  for (;;) {
  }
}

void PendSV_Handler(void) __attribute__((weak, alias("Default_Handler")));

__attribute__((section(".vectors"), used)) static void (*const kVectors[])(void) = {
    [0] = (void (*)(void))__StackTop,
    [1] = Reset_Handler,
    [2] = Default_Handler,
    [3] = Default_Handler,
    [14] = PendSV_Handler,
    [16 + kLow] = interrupt_low,
    [16 + kHigh] = interrupt_high,
};
