/* A camera's firmware: stb's codecs, driven through callbacks, with newlib's stdio and maths. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#define STBI_NO_THREAD_LOCALS
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>

static unsigned char font[1024];

static int get(void* file, char* data, int size) { return fread(data, 1, size, file); }
static void skip(void* file, int size) { fseek(file, size, SEEK_CUR); }
static int at_end(void* file) { return feof((FILE*)file); }
static void put(void* file, void* data, int size) { fwrite(data, 1, size, file); }

int _open(void) { return -1; }
void interrupt_low(void) {}
void interrupt_high(void) {}

int main(void) {
  static const stbi_io_callbacks callbacks = {get, skip, at_end};
  static unsigned char small[32 * 32];
  static stbtt_bakedchar letters[26];
  int width, height, channels;
  float size;
  if (scanf("%f", &size) != 1) return 1;
  unsigned char* pixels =
      stbi_load_from_callbacks(&callbacks, stdin, &width, &height, &channels, 1);
  stbir_resize_uint8(pixels, width, height, 0, small, 32, 32, 0, 1);
  stbtt_BakeFontBitmap(font, 0, size, small, 32, 32, 'a', 26, letters);
  printf("%d by %d at %g\n", width, height, size);
  return !stbi_write_jpg_to_func(put, stdout, 32, 32, 1, small, 90);
}
