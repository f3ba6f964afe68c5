int leaf(volatile char* bytes) {
  volatile char more[1000];
  more[bytes[0]] = 1;
  return more[bytes[1]];
}
