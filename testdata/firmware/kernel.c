#include "kernel.h"

enum { kMostTasks = 12, kDefaultWords = 200 };

static Task* tasks[kMostTasks];
static unsigned task_count, next_task;
static volatile int last_priority;

NOINLINE static void* pvPortMalloc(unsigned bytes) {
  static uint64_t heap[1024];
  static unsigned used;
  used += (bytes + 7) / 8;
  return &heap[used - (bytes + 7) / 8];
}

NOINLINE static void prvInitialiseNewTask(TaskFunction entry, const char* name, uint32_t words,
                                          void* data, Task* task) {
  task->name = name;
  task->top = task->bottom + words;
  for (volatile uint32_t* word = task->bottom; word < task->top; ++word) *word = PAINT;
  uint32_t* const frame = (uint32_t*)((uintptr_t)(task->top - 1) & ~7u) - 8;
  for (volatile uint32_t* word = frame - 9; word < frame + 8; ++word) *word = 0;
  frame[0] = (uintptr_t)data;
  frame[6] = (uintptr_t)entry & ~1u;
  frame[7] = 1 << 24;     /* Thumb state */
  frame[-1] = 0xfffffffd; /* return to a thread, on the process stack */
  task->saved = frame - 9;
  tasks[task_count++] = task;
}

NOINLINE int xTaskCreate(TaskFunction entry, const char* name, uint32_t words, void* data,
                         int priority, Task** handle) {
  uint32_t* const stack = pvPortMalloc(4 * words);
  Task* const task = pvPortMalloc(sizeof(Task));
  task->bottom = stack;
  last_priority = priority;
  prvInitialiseNewTask(entry, name, words, data, task);
  if (handle) *handle = task;
  return 1;
}

NOINLINE Task* xTaskCreateStatic(TaskFunction entry, const char* name, uint32_t words, void* data,
                                 int priority, uint32_t* stack, Task* task) {
  task->bottom = stack;
  last_priority = priority;
  prvInitialiseNewTask(entry, name, words, data, task);
  return task;
}

NOINLINE int osThreadNew(TaskFunction entry, void* data, const osThreadAttr_t* attributes) {
  uint32_t words = kDefaultWords;
  if (attributes && attributes->stack_size > 0) words = attributes->stack_size / 4;
  return xTaskCreate(entry, attributes ? attributes->name : "default", words, data, 24, 0);
}

static void prvIdleTask(__attribute__((unused)) void* data) {
  for (unsigned i = 0; i < task_count; ++i) {
    print_mark(tasks[i]->name, tasks[i]->bottom, tasks[i]->top);
  }
  print_main_mark();
  power_off();
}

__attribute__((used)) uint32_t* switch_task(uint32_t* saved) {
  if (next_task > 0) tasks[next_task - 1]->saved = saved;
  return tasks[next_task++]->saved;
}

__attribute__((naked)) void PendSV_Handler(void) {
  __asm__(
      "mrs r0, psp\n"
#ifdef __ARM_FP
      "tst lr, #16; it eq; vstmdbeq r0!, {s16-s31}\n"
#endif
      "stmdb r0!, {r4-r11, lr}\n"
      "bl switch_task\n"
      "ldmia r0!, {r4-r11, lr}\n"
#ifdef __ARM_FP
      "tst lr, #16; it eq; vldmiaeq r0!, {s16-s31}\n"
#endif
      "msr psp, r0\n"
      "bx lr");
}

void yield(void) {
  *(volatile uint32_t*)0xe000ed04 = 1 << 28;
  __asm__ volatile("dsb; isb" ::: "memory");
}

void vTaskStartScheduler(void) {
  Task* task;
  uint32_t* stack;
  uint32_t words;
  vApplicationGetIdleTaskMemory(&task, &stack, &words);
  xTaskCreateStatic(prvIdleTask, "IDLE", words, 0, 0, stack, task);
  /* The first switch saves a context that is never resumed. */
  static uint32_t discarded[32];
  __asm__ volatile("msr psp, %0" ::"r"(discarded + 32));
  for (;;) yield();
}
