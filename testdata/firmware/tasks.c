/* Tasks made in every way. Each is switched out at its deepest. */
#include "kernel.h"

static volatile float level = 2;

#define TASK(name, bytes, work)                          \
  static void name(__attribute__((unused)) void* data) { \
    USE_STACK(bytes);                                    \
    work;                                                \
    for (;;) yield();                                    \
  }

TASK(plain_task, 200, )
TASK(static_task, 120, )
TASK(wrapped_task, 160, )
TASK(cmsis_task, 240, )
TASK(local_task, 280, )
TASK(default_task, 320, )
#ifdef __ARM_FP
TASK(float_task, 100, level *= level)
#else
TASK(float_task, 100, (void)level)
#endif

void interrupt_low(void) {}
void interrupt_high(void) {}

void vApplicationGetIdleTaskMemory(Task** task, uint32_t** stack, uint32_t* words) {
  static Task idle_task;
  static uint32_t idle_stack[80];
  *task = &idle_task;
  *stack = idle_stack;
  *words = 80;
}

NOINLINE static void spawn(const char* name, unsigned bytes, TaskFunction entry) {
  xTaskCreate(entry, name, bytes / 4, 0, 1, 0);
}

int main(void) {
  static Task task;
  static uint32_t stack[96];
  static const osThreadAttr_t kAttributes = {.name = "cmsis", .stack_size = 600};
  osThreadAttr_t attributes = {.name = "local", .stack_size = 640};

  xTaskCreate(plain_task, "plain", 128, 0, 1, 0);
  xTaskCreateStatic(static_task, "static", 96, 0, 2, stack, &task);
  spawn("wrapped", 400, wrapped_task);
  spawn("float", 480, float_task);
  osThreadNew(cmsis_task, 0, &kAttributes);
  osThreadNew(local_task, 0, &attributes);
  osThreadNew(default_task, 0, 0);
  vTaskStartScheduler();
}
