/* Writes a PNG and reads it back with stb, both through callbacks. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_WRITE_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_ONLY_PNG
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <string.h>

static unsigned char file[1024];
static int written, position;

static void put(void* context, void* data, int size) {
  memcpy(file + written, data, size);
  written += size;
}

static int get(void* context, char* data, int size) {
  if (size > written - position) size = written - position;
  memcpy(data, file + position, size);
  position += size;
  return size;
}

static void skip(void* context, int size) { position += size; }
static int at_end(void* context) { return position >= written; }

int main(void) {
  static const stbi_io_callbacks callbacks = {get, skip, at_end};
  static unsigned char pixels[8 * 8 * 3] = {1, 2, 3};
  int width, height, channels;
  stbi_write_png_to_func(put, NULL, 8, 8, 3, pixels, 8 * 3);
  return stbi_load_from_callbacks(&callbacks, NULL, &width, &height, &channels, 0) == NULL;
}
