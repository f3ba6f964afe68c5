// Only a catch block leads to the large frame.
namespace app {

void mayThrow(int n);

__attribute__((noinline)) int recover(int n) {
  volatile char bytes[20000];
  bytes[n] = 1;
  return bytes[n + 1];
}

int guarded(int n) {
  try {
    mayThrow(n);
  } catch (...) {
    return recover(n);
  }
  return 0;
}

}  // namespace app
