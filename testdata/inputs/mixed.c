// A little of everything that needs a relocation: calls, tables, switches, weak and thread-local
// symbols, and helpers from the compiler's library.
struct Device {
  long long total;
  int (*read)(struct Device*, int);
  union {
    float scale;
    char name[4];
  } detail;
};

int leaf(volatile char* bytes);
void optional(void) __attribute__((weak));
#ifdef THREADS
__thread
#endif
    int counter;

static inline int fill(int seed) {
  volatile char bytes[200];
  bytes[seed & 127] = 1;
  return leaf(bytes);
}

static int slow(struct Device* device, int n) { return fill(n) + (int)(device->total / n); }

static int quick(struct Device* device, int n) { return (int)(device->detail.scale * n); }

static int (*const kReaders[])(struct Device*, int) = {slow, quick};
struct Device device = {.read = quick};

__attribute__((noinline)) int choose(int n) {
  switch (n) {
    case 0:
      return fill(3) + 1;
    case 1:
      return counter++;
    case 2:
      return device.read(&device, counter) * 3;
    case 3:
      return kReaders[counter & 1](&device, n) - 9;
    case 4:
      return counter *= 7;
    case 5:
      return counter ^= 77;
    case 6:
      return counter -= 1234;
    default:
      return 0;
  }
}

int start(int n) {
  if (optional) optional();
  return choose(n) + 1;
}
