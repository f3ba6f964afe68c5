/* What the programs of tests/machine/generator.cpp share. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define NOINLINE static __attribute__((noinline))
#define ENTRY __attribute__((used))

typedef unsigned u32;
typedef unsigned long long u64;
typedef u32 Function(u32);

static volatile u32 zero = 0;
static volatile u32 ones = ~0u;
static volatile u64 wide = 0x123456789abcdef0;
static volatile float real = 1.5f;
static volatile double wide_real = 2.5;

void* memcpy(void* to, const void* from, size_t size);

/* Makes the compiler keep an object whole, and touches its lowest byte. */
#define keep(object)                                 \
  do {                                               \
    *(volatile char*)(object) = 0;                   \
    __asm__ volatile("" : : "r"(object) : "memory"); \
  } while (0)
