/* Writes a PNG and decodes it again with stb, which reaches the bytes only through callbacks. */
#include <string.h>

#include "board.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_WRITE_NO_STDIO
#include "/usr/include/stb/stb_image.h"
#include "/usr/include/stb/stb_image_write.h"

typedef struct {
  char bytes[512];
  int size;
  int position;
} File;

void interrupt_low(void) {}
void interrupt_high(void) {}

static void write_file(void* context, void* bytes, int count) {
  File* const file = context;
  memcpy(file->bytes + file->size, bytes, count);
  file->size += count;
}

static int read_file(void* context, char* bytes, int count) {
  File* const file = context;
  if (count > file->size - file->position) count = file->size - file->position;
  memcpy(bytes, file->bytes + file->position, count);
  file->position += count;
  return count;
}

static void skip(void* context, int count) { ((File*)context)->position += count; }

static int at_end(void* context) { return ((File*)context)->position >= ((File*)context)->size; }

int main(void) {
  static const unsigned char kPixels[16] = {1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 9, 9, 9, 9};
  static File file;
  stbi_write_png_to_func(write_file, &file, 4, 4, 1, kPixels, 4);
  const stbi_io_callbacks callbacks = {read_file, skip, at_end};
  int width, height, channels;
  const void* pixels = stbi_load_from_callbacks(&callbacks, &file, &width, &height, &channels, 1);
  if (!pixels || memcmp(pixels, kPixels, sizeof kPixels) != 0) power_off();
  return 0;
}
