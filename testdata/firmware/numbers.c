/* Formats floats and reads them back, with whichever C library it is linked to. */
#include <stdio.h>

#include "board.h"

static volatile double reading = 1234.5678e-20;

void interrupt_low(void) {}
void interrupt_high(void) {}

int main(void) {
  static char text[64];
  int count = 0;
  double value = 0;
  snprintf(text, sizeof text, "%d %.30f", 7, reading);
  const int read = sscanf(text, "%d %lf", &count, &value);
  if (read != 2 || count != 7 || value < reading / 2) power_off();
  return 0;
}
