/* The symbols and tables that a Zephyr image has, with none of its kernel. It isn't run. */
#include "board.h"

typedef void (*Entry)(void*, void*, void*);

struct k_thread {
  uint32_t words[8];
};

struct _static_thread_data {
  struct k_thread* thread;
  char* stack;
  unsigned size;
  Entry entry;
  void* arguments[3];
  int priority;
  uint32_t options;
  const char* name;
  int64_t delay;
};

char z_main_stack[1024 + 64], z_idle_stacks[2][320], z_interrupt_stacks[2][2048];
struct k_thread z_main_thread, z_idle_threads[2], other_threads[2];
static char sensor_stack[768], worker_stack[1024];
static void* volatile sink;

#define UNUSED __attribute__((unused))
#define THREAD(name, bytes)                                          \
  static void name(UNUSED void* a, UNUSED void* b, UNUSED void* c) { \
    USE_STACK(bytes);                                                \
    for (;;) KEEP_STACK();                                           \
  }

THREAD(idle, 16)
THREAD(sensor_main, 200)
THREAD(worker_main, 400)

__attribute__((used)) static const struct _static_thread_data _k_thread_data_sensor = {
    &other_threads[0], sensor_stack, sizeof sensor_stack, sensor_main, {0}, 5, 0, "sensor", 0};

__attribute__((noipa)) void z_thread_entry(Entry entry) {
  entry(0, 0, 0);
  for (;;) sink = 0;
}

__attribute__((noipa)) void z_setup_new_thread(struct k_thread* thread, char* stack, unsigned size,
                                               Entry entry) {
  sink = thread;
  sink = stack + size;
  sink = entry;
  sink = z_thread_entry;
}

__attribute__((noipa)) void z_impl_k_thread_create(struct k_thread* thread, char* stack,
                                                   unsigned size, Entry entry) {
  z_setup_new_thread(thread, stack, size, entry);
}

static void bg_thread_main(UNUSED void* a, UNUSED void* b, UNUSED void* c) {
  z_impl_k_thread_create(&other_threads[1], worker_stack, 1000, worker_main);
  for (;;) sink = 0;
}

static void z_irq_spurious(UNUSED const void* argument) {
  for (;;) sink = 0;
}

static void uart_isr(UNUSED const void* argument) { USE_STACK(96); }
static void timer_isr(UNUSED const void* argument) { USE_STACK(48); }

struct {
  const void* argument;
  void (*handler)(const void*);
} _sw_isr_table[] = {{0, uart_isr}, {0, z_irq_spurious}, {0, timer_isr}, {0, z_irq_spurious}};

__attribute__((naked)) void _isr_wrapper(void) {
  __asm__(
      "push {r0, lr}; mrs r0, ipsr; subs r0, #16; ldr r1, =_sw_isr_table; add r1, r1, r0, lsl #3\n"
      "ldm r1, {r0, r3}; blx r3; pop {r0, pc}");
}

void Reset_Handler(void) {
  sink = z_interrupt_stacks;
  sink = (void*)&_k_thread_data_sensor;
  z_setup_new_thread(&z_main_thread, z_main_stack, 1024, bg_thread_main);
  for (unsigned cpu = 0; cpu < 2; ++cpu) {
    z_setup_new_thread(&z_idle_threads[cpu], z_idle_stacks[cpu], 320, idle);
  }
  z_thread_entry(bg_thread_main);
}

__attribute__((section(".vectors"), used)) static void (*const _vector_table[])(void) = {
    [0] = (void (*)(void))(z_main_stack + sizeof z_main_stack),
    [1] = Reset_Handler,
    [16 ... 19] = _isr_wrapper,
};
