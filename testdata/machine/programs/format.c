/* Prints and scans floats with many digits, which takes the C library's longest paths. */
#include <stdio.h>

static volatile double values[] = {3.141592653589793, 1e-300, 1.7e308, 0.1};
static char text[400];

int main(void) {
  double sum = 0;
  for (unsigned i = 0; i < sizeof values / sizeof *values; ++i) {
    double read = 0;
    snprintf(text, sizeof text, "%.30e %f %d %s", values[i], values[i], (int)i, "end");
    sscanf(text, "%lf", &read);
    sum += read;
  }
  return sum > 0;
}
