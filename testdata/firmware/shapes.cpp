// Virtual calls and std::function, on objects that live in the heap.
#include <functional>
#include <memory>
#include <vector>

#include "board.h"

void interrupt_low() {}
void interrupt_high() {}

namespace {

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};

struct Square : Shape {
  int area() const override {
    USE_STACK(40);
    return 4;
  }
};

struct Polygon : Shape {
  int area() const override {
    USE_STACK(2000);
    return 7;
  }
};

using Visitor = std::function<void(const Shape&)>;

NOINLINE void visit(const std::vector<std::unique_ptr<Shape>>& shapes, const Visitor& visitor) {
  for (const auto& shape : shapes) visitor(*shape);
}

}  // namespace

int main() {
  std::vector<std::unique_ptr<Shape>> shapes;
  shapes.push_back(std::make_unique<Square>());
  shapes.push_back(std::make_unique<Polygon>());
  int total = 0;
  int count = 0;
  int largest = 0;
  visit(shapes, [&](const Shape&) { ++count; });
  // Three captures don't fit inside the std::function.
  visit(shapes, [&](const Shape& shape) {
    USE_STACK(100);
    total += shape.area() * count;
    largest = std::max(largest, total);
  });
  if (total != 22) power_off();
}
