/* The routines that compilers call by themselves, for programs with no C library. */
#include <stddef.h>

void* memcpy(void* to, const void* from, size_t size) {
  for (size_t i = 0; i < size; ++i) ((volatile char*)to)[i] = ((const char*)from)[i];
  return to;
}

void* memset(void* to, int byte, size_t size) {
  for (size_t i = 0; i < size; ++i) ((volatile char*)to)[i] = byte;
  return to;
}

#ifdef __arm__
void* __aeabi_memcpy(void*, const void*, size_t) __attribute__((alias("memcpy")));
void* __aeabi_memcpy4(void*, const void*, size_t) __attribute__((alias("memcpy")));
void* __aeabi_memcpy8(void*, const void*, size_t) __attribute__((alias("memcpy")));

void __aeabi_memclr(void* to, size_t size) { memset(to, 0, size); }
void __aeabi_memclr4(void*, size_t) __attribute__((alias("__aeabi_memclr")));
void __aeabi_memclr8(void*, size_t) __attribute__((alias("__aeabi_memclr")));
#endif
