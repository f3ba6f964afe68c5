/* A tiny cooperative kernel for Cortex-M3 and M4F. It creates tasks through the same calls as
 * FreeRTOS and CMSIS-RTOS2, and saves the same registers on their stacks. */
#pragma once

#include "board.h"

typedef void (*TaskFunction)(void*);

typedef struct {
  uint32_t* saved;
  uint32_t* bottom;
  uint32_t* top;
  const char* name;
} Task;

typedef struct {
  const char* name;
  uint32_t attr_bits;
  void* cb_mem;
  uint32_t cb_size;
  void* stack_mem;
  uint32_t stack_size;
} osThreadAttr_t;

int xTaskCreate(TaskFunction entry, const char* name, uint32_t words, void* data, int priority,
                Task** handle);
Task* xTaskCreateStatic(TaskFunction entry, const char* name, uint32_t words, void* data,
                        int priority, uint32_t* stack, Task* task);
int osThreadNew(TaskFunction entry, void* data, const osThreadAttr_t* attributes);

/* Runs each task until it yields, then prints every stack's mark. */
_Noreturn void vTaskStartScheduler(void);
void yield(void);
void vApplicationGetIdleTaskMemory(Task** task, uint32_t** stack, uint32_t* words);
