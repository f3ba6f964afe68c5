// Calls through virtual functions and through std::function.
#include <functional>
#include <memory>

namespace {

volatile int sink;

template <int Words>
int useStack(int value) {
  volatile int words[Words];
  words[0] = value;
  return words[sink];
}

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
  virtual int visit(const std::function<int(int)>& visitor) const { return visitor(area()) + 1; }
};

struct Square : Shape {
  int area() const override { return useStack<20>(4); }
};

struct Circle : Shape {
  int area() const override { return useStack<60>(3); }
  int visit(const std::function<int(int)>& visitor) const override {
    return useStack<10>(visitor(1)) + area();
  }
};

__attribute__((noinline)) std::unique_ptr<Shape> make(int kind) {
  if (kind == 0) return std::make_unique<Square>();
  return std::make_unique<Circle>();
}

}  // namespace

int main() {
  const int captured[8] = {sink};
  const std::function<int(int)> visitors[] = {
      useStack<100>, [captured](int value) { return useStack<200>(value + captured[sink]); }};
  int sum = 0;
  for (int kind = sink; kind < 2; ++kind) {
    for (const auto& visitor : visitors) sum += make(kind)->visit(visitor);
  }
  return sum;
}
