#include "board.h"

extern uint32_t __StackLimit[], __StackTop[];

NOINLINE void paint_main_stack(void) {
  volatile uint32_t* const in_use = (uint32_t*)__builtin_frame_address(0) - 8;
  for (volatile uint32_t* word = __StackLimit; word < in_use; ++word) *word = PAINT;
}

NOINLINE void print_mark(const char* name, const uint32_t* bottom, const uint32_t* top) {
  while (*bottom == PAINT) ++bottom;
  unsigned bytes = 4 * (top - bottom);
  static char digits[] = " 00000\n";
  static const unsigned kPowers[] = {10000, 1000, 100, 10, 1};
  for (int place = 0; place < 5; ++place) {
    char digit = '0';
    for (; bytes >= kPowers[place]; bytes -= kPowers[place]) ++digit;
    digits[place + 1] = digit;
  }
  print(name);
  print(digits);
}

void print_main_mark(void) { print_mark("main", __StackLimit, __StackTop); }
