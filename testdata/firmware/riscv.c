/* Start-up code for QEMU's virt board. The software interrupt is the low one, the timer the high.
 */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define SOFTWARE_INTERRUPT REGISTER(0x2000000)
#define TIMER_COMPARE_HIGH REGISTER(0x2004004)
#define UART (*(volatile char*)0x10000000)
#define FINISHER REGISTER(0x100000)

int main(void);

static volatile int handled[2];

void print(const char* text) {
  while (*text) UART = *text++;
}

void power_off(void) {
  for (;;) FINISHER = 0x5555;
}

void raise_interrupt(enum Interrupt interrupt) {
  if (interrupt == kLow) SOFTWARE_INTERRUPT = 1;
  if (interrupt == kHigh) TIMER_COMPARE_HIGH = 0;
  while (!handled[interrupt]) {
  }
}

__attribute__((interrupt, used)) void software_trap(void) {
  uint32_t pc, status;
  SOFTWARE_INTERRUPT = 0;
  __asm__ volatile("csrr %0, mepc; csrrsi %1, mstatus, 8" : "=r"(pc), "=r"(status)::"memory");
  interrupt_low();
  __asm__ volatile("csrw mstatus, %1; csrw mepc, %0" ::"r"(pc), "r"(status) : "memory");
  handled[kLow] = 1;
}

__attribute__((interrupt, used)) void timer_trap(void) {
  TIMER_COMPARE_HIGH = UINT32_MAX;
  interrupt_high();
  handled[kHigh] = 1;
}

__attribute__((used)) void boot(void) {
  paint_main_stack();
  TIMER_COMPARE_HIGH = UINT32_MAX;
  __asm__ volatile("csrw mie, %0; csrsi mstatus, 8" ::"r"(1 << 3 | 1 << 7));
  main();
  print_main_mark();
  power_off();
}

__asm__(
    ".pushsection .start, \"ax\"\n"
    ".globl _start\n"
    "_start:\n"
    "  la sp, __StackTop\n"
    "  la t0, vectors + 1\n"
    "  csrw mtvec, t0\n"
    "  j boot\n"
    ".option push\n"
    ".option norvc\n"
    ".balign 64\n"
    "vectors:\n"
    "  j halt; j halt; j halt; j software_trap\n"
    "  j halt; j halt; j halt; j timer_trap\n"
    ".option pop\n"
    "halt:\n"
    "  j halt\n"
    ".popsection");
