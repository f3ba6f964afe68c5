// Ways in which C++ programs call through pointers. See idioms.c.
#include <stddef.h>

namespace {

volatile int sink;
#define USES(words)           \
  {                           \
    volatile int used[words]; \
    used[0] = sink;           \
    return used[sink];        \
  }

template <typename T>
T opaque(T value) {
  __asm__ volatile("" : "+r"(value)::"memory");
  return value;
}

#ifdef CROWD
void* volatile crowd;
template <int Count>
void gather() {
  static void* one[2];
  crowd = one;
  if constexpr (Count > 0) gather<Count - 1>();
}
template <typename T>
T* mingled(T* object) {
  crowd = object;
  return static_cast<T*>(crowd);
}
#else
template <int>
void gather() {}
template <typename T>
T* mingled(T* object) {
  return opaque(object);
}
#endif

struct First {
  virtual int one() USES(3) virtual int two() USES(4) int plain() USES(5) int data = 0;
};
struct Second {
  virtual int three() = 0;
  virtual int four() USES(6) int data = 0;
};
struct Both : First, Second {
  int two() override USES(7) int three() override USES(8) virtual int five() USES(9)
};

struct Root {
  virtual int six() USES(10) int data = 0;
};
struct Left : virtual Root {
  virtual int seven() USES(11)
};
struct Right : virtual Root {
  int six() override USES(12)
};
struct Diamond : Left, Right {
  int seven() override USES(13)
};

template <typename T>
struct Box {
  virtual int eight() USES(14 + sizeof(T))
};

__attribute__((noinline)) int callMember(First* object, int (First::*member)()) {
  return (object->*member)() + 1;
}

}  // namespace

extern "C" void __cxa_pure_virtual() {}

extern "C" int start() {
  gather<100>();
  Both both;
  Diamond diamond;
  Box<char> small;
  Box<long long> large;
  int sum = mingled<First>(&both)->one() + mingled<First>(&both)->two();
  sum += mingled<Second>(&both)->three() + mingled<Second>(&both)->four();
  sum += mingled(&both)->five();
  sum += mingled<Root>(&diamond)->six() + mingled<Left>(&diamond)->seven();
  sum += mingled<Left>(&diamond)->six();
  sum += mingled(&small)->eight() + mingled(&large)->eight();
  static int (First::* members[])() = {&First::two, &First::plain};
  for (int i = sink; i < 2; ++i) sum += callMember(mingled(&both), mingled(members)[i]);
  return sum + opaque(+[]() USES(30))();
}
