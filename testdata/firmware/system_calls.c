/* What newlib needs: a heap, and stubs for files and signals. */
#include "board.h"

extern char __bss_end[];

__attribute__((used)) void* _sbrk(int bytes) {
  static char* end = __bss_end;
  end += bytes;
  return end - bytes;
}

__attribute__((used)) void _exit(__attribute__((unused)) int status) { power_off(); }

__attribute__((used)) static int fail(void) { return -1; }

#define FAILS(name) int name(void) __attribute__((used, alias("fail")))
FAILS(_close);
FAILS(_fstat);
FAILS(_getpid);
FAILS(_isatty);
FAILS(_kill);
FAILS(_lseek);
FAILS(_read);
FAILS(_write);
