// Built with -fsplit-stack and -DUNCHECKED=bytes.
__attribute__((noinline, no_split_stack)) int unchecked(int i) {
  volatile char buffer[UNCHECKED];
  buffer[i] = 1;
  return buffer[0];
}

__attribute__((noinline)) int checked(int i) {
  volatile char buffer[100000];
  buffer[i] = 1;
  return buffer[0] + (i > 0 ? checked(i - 1) : 0);
}

#ifdef THROUGH_POINTER
int (*volatile pointer)(int) = unchecked;
#define unchecked pointer
#endif

int main(int argc, char** argv) { return checked(argc) + unchecked(argc) + (argv == 0); }
