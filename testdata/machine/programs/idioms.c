/* Ways in which C programs hand a function's address around. Each has a target of its own, so a way
 * that the analysis loses shows as a call that went outside its set.
 * With CROWD, so many objects pass through one function that the analysis stops telling them apart.
 */
#include "generated.h"

#define TARGET(name) \
  NOINLINE u32 name(u32 x) { return x + __LINE__ + zero; }
#define IDIOM(name) TARGET(name##_target) NOINLINE u32 name(u32 x)

#ifdef CROWD
static void* volatile crowd;
#define MINGLE(object) (crowd = (void*)(object), *(volatile char*)crowd = *(volatile char*)crowd)
#define TIMES4(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
NOINLINE void gather(void){TIMES4(TIMES4(TIMES4(
    {
      static void* one[2];
      MINGLE(one);
    } {
      static void* two[2];
      MINGLE(two);
    })))}
#else
#define MINGLE(object) (void)(object)
#define gather()
#endif

/* Hides a pointer from the compiler, but not from the analysis. */
#define OPAQUE(pointer)                            \
  ({                                               \
    __typeof__(pointer) hidden = (pointer);        \
    __asm__ volatile("" : "+r"(hidden)::"memory"); \
    hidden;                                        \
  })

struct holder {
  u32 before;
  Function* call;
  u32 after;
};
typedef void Other(char*, double);

IDIOM(through_union) {
  static volatile union {
    void* data;
    uintptr_t number;
    Function* call;
  } pun;
  MINGLE(&pun);
  pun.data = (void*)through_union_target;
  return pun.call(x);
}

IDIOM(cast_twice) {
  static struct holder first = {0, cast_twice_target};
  static struct {
    Other* other;
  } second;
  MINGLE(&first);
  MINGLE(&second);
  OPAQUE(&second)->other = (Other*)OPAQUE(&first)->call;
  return ((Function*)OPAQUE(&second)->other)(x);
}

IDIOM(by_void_pointer_and_back) {
  static struct holder first = {0, by_void_pointer_and_back_target}, last;
  static struct {
    void* data;
  } middle;
  static struct {
    Other* other;
  } second;
  MINGLE(&first), MINGLE(&middle), MINGLE(&second), MINGLE(&last);
  OPAQUE(&middle)->data = (void*)OPAQUE(&first)->call;
  OPAQUE(&second)->other = (Other*)OPAQUE(&middle)->data;
  return ((Function*)OPAQUE(&second)->other)(x);
}

IDIOM(table_of_integers) {
  static uintptr_t table[] = {7, (uintptr_t)table_of_integers_target};
  MINGLE(table);
  return ((Function*)OPAQUE(&table[0])[1 + zero])(x);
}

IDIOM(copied_from_an_integer) {
  static uintptr_t number;
  static struct holder holder;
  MINGLE(&number), MINGLE(&holder);
  *OPAQUE(&number) = (uintptr_t)copied_from_an_integer_target;
  memcpy(&holder.call, OPAQUE(&number), sizeof number + zero);
  return OPAQUE(&holder)->call(x);
}

IDIOM(scrambled) {
  static volatile uintptr_t hidden, key = 0x5a5a;
  MINGLE(&hidden);
  hidden = (uintptr_t)scrambled_target ^ key;
  return ((Function*)(hidden ^ key))(x);
}

IDIOM(tagged) {
  static struct holder holder = {0, tagged_target};
  static volatile uintptr_t tagged_pointer;
  MINGLE(&holder), MINGLE(&tagged_pointer);
  tagged_pointer = (uintptr_t)&holder | 1;
  return ((struct holder*)(tagged_pointer & ~(uintptr_t)3))->call(x);
}

IDIOM(packed) {
  static volatile struct __attribute__((packed)) {
    char tag;
    Function* call;
  } entries[2] = {{1, 0}, {2, packed_target}};
  MINGLE(entries);
  return entries[1 + zero].call(x);
}

IDIOM(serialised) {
  static volatile unsigned char bytes[sizeof(uintptr_t)];
  MINGLE(bytes);
  uintptr_t address = (uintptr_t)serialised_target;
  for (u32 i = zero; i < sizeof bytes; ++i) bytes[i] = address >> 8 * i;
  address = 0;
  for (u32 i = zero; i < sizeof bytes; ++i) address |= (uintptr_t)bytes[i] << 8 * i;
  return ((Function*)address)(x);
}

IDIOM(ring_buffer) {
  static char ring[64];
  static volatile u32 head = 60, tail = 60;
  struct holder in = {1, ring_buffer_target}, out;
  MINGLE(ring);
  for (u32 i = zero; i < sizeof in; ++i) ring[head++ % 64] = ((char*)OPAQUE(&in))[i];
  for (u32 i = zero; i < sizeof in; ++i) ((char*)OPAQUE(&out))[i] = ring[tail++ % 64];
  return out.call(x);
}

NOINLINE void move_backwards(char* to, const char* from, u32 size) {
  for (to += size, from += size; size--;) *--to = *(const volatile char*)--from;
}

IDIOM(copied_backwards) {
  struct holder in = {1, copied_backwards_target}, out;
  MINGLE(&in);
  move_backwards((char*)OPAQUE(&out), (char*)OPAQUE(&in), sizeof in + zero);
  return out.call(x);
}

IDIOM(copied_far) {
  static struct {
    char padding[400];
    Function* call;
  } in = {"", copied_far_target}, out;
  MINGLE(&in);
  memcpy(OPAQUE(&out), OPAQUE(&in), sizeof in + zero);
  return OPAQUE(&out)->call(x);
}

IDIOM(container_of) {
  struct link {
    struct link* next;
  };
  static struct item {
    Function* call;
    u32 padding[3];
    struct link link;
  } item = {container_of_target};
  static struct link head;
  MINGLE(&head);
  OPAQUE(&head)->next = &item.link;
  return ((struct item*)((char*)OPAQUE(&head)->next - offsetof(struct item, link)))->call(x);
}

IDIOM(common_first_fields) {
  static struct {
    u32 before;
    Function* call;
    char more[20];
  } derived = {0, common_first_fields_target};
  MINGLE(&derived);
  return ((struct holder*)OPAQUE(&derived))->call(x);
}

IDIOM(by_offset) {
  static struct holder holder = {0, by_offset_target};
  static volatile u32 offset = offsetof(struct holder, call);
  MINGLE(&holder);
  return (*(Function**)((char*)OPAQUE(&holder) + offset))(x);
}

IDIOM(from_an_arena) {
  static _Alignas(8) char arena[256];
  static volatile u32 used = 3;
  MINGLE(arena);
  struct holder* holder = (struct holder*)(((uintptr_t)(arena + used) + 7) & ~(uintptr_t)7);
  OPAQUE(holder)->call = from_an_arena_target;
  return ((struct holder*)(arena + 8 + zero))->call(x);
}

IDIOM(by_distance) {
  static struct holder holders[3] = {[2] = {0, by_distance_target}};
  static volatile ptrdiff_t distance;
  MINGLE(holders);
  distance = OPAQUE(&holders[2]) - OPAQUE(&holders[0]);
  return holders[distance].call(x);
}

IDIOM(biased_index) {
  static Function* const table[] = {0, biased_index_target, 0, 0};
  return table[('b' + zero) - 'a'](x);
}

IDIOM(walked_downwards) {
  static Function* table[] = {walked_downwards_target, 0, 0};
  MINGLE(table);
  for (Function** end = OPAQUE(table + 3); end != table;) x += *--end ? (*end)(x) : 0;
  return x;
}

IDIOM(listed_in_a_section) {
  static Function* first __attribute__((section("hooks"), used));
  static Function* second __attribute__((section("hooks"), used)) = listed_in_a_section_target;
  static Function* third __attribute__((section("hooks"), used));
  extern Function *__start_hooks[], *__stop_hooks[];
  for (Function** hook = __start_hooks; hook < __stop_hooks; ++hook) x += *hook ? (*hook)(x) : 0;
  return x;
}

NOINLINE u32 call_nth(u32 n, ...) {
  va_list list;
  va_start(list, n);
  while (n--) va_arg(list, u32);
  return va_arg(list, Function*)(1) + 1;
}

IDIOM(variadic) { return x + call_nth(1 + zero, x, variadic_target); }
IDIOM(variadic_on_the_stack) {
  return x + call_nth(9 + zero, 1, 2, 3, 4, 5, 6, 7, 8, x, variadic_on_the_stack_target);
}

struct large {
  u32 words[9];
  Function* call;
};
static volatile u32 nine = 9;
NOINLINE u32 take(u32 x, struct large large) { return OPAQUE(&large)->call(x) + 1; }
IDIOM(passed_by_value) {
  return take(x, (struct large){{nine}, OPAQUE(&passed_by_value_target)}) + 1;
}

TARGET(returned_in_a_pair_target)
struct pair {
  uintptr_t first;
  Function* second;
};
NOINLINE struct pair make_pair(void) {
  return (struct pair){zero, OPAQUE(&returned_in_a_pair_target)};
}
NOINLINE u32 returned_in_a_pair(u32 x) { return make_pair().second(x) + 1; }

NOINLINE void replace(Function** place, Function* with) { *OPAQUE(place) = with; }
TARGET(replaced)
IDIOM(out_parameter) {
  Function* call = replaced;
  replace(&call, OPAQUE(&out_parameter_target));
  return call(x) + 1;
}

IDIOM(in_a_wide_integer) {
  static volatile u64 message;
  MINGLE(&message);
  message = sizeof(uintptr_t) == 4 ? (u64)(uintptr_t)in_a_wide_integer_target << 32 | x
                                   : (uintptr_t)in_a_wide_integer_target;
  return ((Function*)(uintptr_t)(sizeof(uintptr_t) == 4 ? message >> 32 : message))(x);
}

IDIOM(in_a_variable_array) {
  Function* calls[(ones & 3) + 1];
  OPAQUE(&calls[0])[zero] = in_a_variable_array_target;
  return OPAQUE(&calls[0])[0](x) + 1;
}

TARGET(left)
TARGET(right)
NOINLINE u32 either_table(u32 x) {
  static struct holder one = {0, left}, padding[20], other = {0, right};
  keep(padding);
  for (u32 i = zero; i < 2; ++i) x += OPAQUE(i ? &one : &other)->call(x);
  return x;
}

ENTRY u32 start(void) {
  gather();
  u32 x = through_union(zero) + cast_twice(zero) + by_void_pointer_and_back(zero);
  x = table_of_integers(x) + copied_from_an_integer(x) + scrambled(x) + tagged(x) + packed(x);
  x = serialised(x) + ring_buffer(x) + copied_backwards(x) + copied_far(x) + container_of(x);
  x = common_first_fields(x) + by_offset(x) + from_an_arena(x) + by_distance(x) + biased_index(x);
  x = walked_downwards(x) + listed_in_a_section(x) + variadic(x) + variadic_on_the_stack(x);
  x = passed_by_value(x) + returned_in_a_pair(x) + out_parameter(x) + in_a_wide_integer(x);
  return in_a_variable_array(x) + either_table(x);
}
