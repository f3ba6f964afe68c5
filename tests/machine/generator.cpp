// Functions stand in layers and call only into the next, so there is no recursion. Whatever could
// make a path depend on data is read from a volatile variable that holds its worst value.
#include "tests/machine/generator.h"

#include <map>
#include <random>

namespace stackcheck::test {
namespace {

// In a snippet, @ is the function's name, $A and $B are callees, $N is a size and $P a power of
// two.
struct Snippet {
  const char* before;
  const char* body;
};

// Each leaves something in use while the calls run. `after` is the second half of the body.
struct Local {
  const char* first;
  const char* after;
  bool realigns = false;
};

constexpr Local kLocals[] = {
    {"", ""},
    {"volatile char bytes[$N]; bytes[0] = x; bytes[$N - 1] = x;", "x += bytes[zero];"},
    {"volatile u32 words[$N]; for (u32 i = 0; i < 3; ++i) words[i + zero] = x;", "x += words[0];"},
    {"char large[$N * 97]; keep(large);", "keep(large);"},
    {"char huge[66000 + $N]; keep(huge);", "keep(huge);"},
    {"_Alignas($P) char aligned[$N]; keep(aligned);", "keep(aligned);", true},
    {"char *fixed = __builtin_alloca($N); keep(fixed);", "keep(fixed);"},
    {"char *ranged = __builtin_alloca((ones & ($P - 1)) + 1); keep(ranged);", "keep(ranged);"},
    {"u32 array[(ones & 15) + 1]; keep(array);", "keep(array);"},
    {"u32 a = ones, b = ones, c = ones, d = ones, e = ones, g = ones, h = ones, j = ones;",
     "x = ((x * a + b) * c + d) * e + g * h + j;"},
    {"float p = real, q = real, r = real;", "real = p * q + r;"},
    {"double s = wide_real, t = wide_real;", "wide_real = s / t + x;"},
    {"u64 n = wide;", "x += n / (ones | 1) + (long long)n % (int)(zero + 7);"},
};

constexpr Snippet kDirectCalls[] = {
    {"", "x += $A(x);"},
    {"", "x += $A(x) ^ $B(x + 1);"},
    {"", "if (ones) x += $A(x);"},
    {"", "for (u32 i = zero; i < 2; ++i) x += i ? $A(x) : $B(x);"},
    {"",
     "for (u32 i = zero; i < 8; ++i) switch (i) { case 0: x += 3; break; case 1: x ^= ones; break; "
     "case 2: x += $A(x); break; case 3: zero = 0; break; case 4: x *= 7; break; "
     "case 5: x -= $B(x); break; case 6: x <<= 2; break; default: x += zero; }"},
    {"NOINLINE u32 @_varargs(u32 n, ...) { va_list list; va_start(list, n); u32 sum = 0; "
     "while (n--) sum += va_arg(list, u32); va_end(list); return $A(sum) + 1; }",
     "x += @_varargs(9 + zero, x, 2u, 3u, 4u, 5u, 6u, 7u, 8u, x);"},
    {"struct @_value { u32 w[$N % 23 + 2]; }; struct @_value @_source; "
     "NOINLINE u32 @_by_value(u32 x, struct @_value v) { keep(&v); return $A(v.w[1]) + x; }",
     "keep(&@_source); x += @_by_value(x, @_source);"},
    {"struct @_result { u32 w[7]; }; NOINLINE struct @_result @_make(u32 x) { "
     "struct @_result r; r.w[zero] = $A(x); return r; }",
     "x += @_make(x).w[0];"},
    {"NOINLINE u32 @_many(u32 a, u64 b, u32 c, u32 d, u32 e, u32 f, u32 g, u32 h, u64 i, u32 j) { "
     "return $A(a + b + c + d + e + f + g + h + i + j); }",
     "x += @_many(x, wide, ones, zero, x + 1, x + 2, x + 3, x + 4, wide, x + 5);"},
    {"static u32 @_inlined(u32 x) { volatile u32 w[5]; w[0] = x; return $A(w[0]) + 1; }",
     "x += @_inlined(x);"},
};

// __LINE__ keeps compilers from folding helpers into one, which would then seem to call itself.
constexpr Snippet kIndirectCalls[] = {
    {"static Function *const @_table[] = {$A, $B};",
     "for (u32 i = zero; i < 2; ++i) x += @_table[i](x);"},
    {"Function *@_table[] = {$A, $B};", "for (u32 i = zero; i < 2; ++i) x += @_table[i](x);"},
    {"Function *volatile @_pointer = $A;",
     "x += @_pointer(x); @_pointer = $B; x += @_pointer(x); @_pointer = $A;"},
    {"", "{ Function *volatile local = $A; x += local(x); }"},
    {"NOINLINE u32 @_apply(Function *f, u32 x) { return f(x) + __LINE__; }",
     "x += @_apply($A, x) + @_apply($B, x);"},
    {"NOINLINE Function *@_pick(u32 i) { return i ? $A : $B; }",
     "for (u32 i = zero; i < 2; ++i) x += @_pick(i)(x);"},
    {"struct @_ops { u32 n; Function *first, *second; }; "
     "NOINLINE u32 @_run(const struct @_ops *o) { return o->first(o->n) + o->second(o->n + "
     "__LINE__); }",
     "{ struct @_ops ops = {x, $A, $B}; x += @_run(&ops); }"},
    {"struct @_node { struct @_node *next; Function *call; } @_last = {0, $B}, @_first = {&@_last, "
     "$A}; "
     "struct @_node *volatile @_head = &@_first;",
     "for (struct @_node *n = @_head; n; n = n->next) x += n->call(x);"},
    {"struct @_driver { char id; Function *call; } @_driver; "
     "NOINLINE void @_register(struct @_driver *d, Function *f) { d->call = f; }",
     "@_register(&@_driver, $A); x += @_driver.call(x);"},
    {"void *volatile @_opaque;", "@_opaque = (void *)$A; x += ((Function *)@_opaque)(x);"},
    {"volatile uintptr_t @_number;", "@_number = (uintptr_t)$A; x += ((Function *)@_number)(x);"},
    {"void (*volatile @_other)(char *, double);",
     "@_other = (void (*)(char *, double))$A; x += ((Function *)@_other)(x);"},
    {"struct @_message { u32 n; Function *call; u32 rest[5]; };",
     "{ struct @_message from = {x, $A}, to; memcpy(&to, &from, sizeof to + zero); x += "
     "to.call(to.n); }"},
    {"struct @_item { Function *call; u32 n; }; volatile char @_queue[sizeof(struct @_item)];",
     "{ struct @_item in = {$A, x}, out; "
     "for (u32 i = 0; i < sizeof in; ++i) @_queue[i] = ((char *)&in)[i]; "
     "for (u32 i = 0; i < sizeof in; ++i) ((char *)&out)[i] = @_queue[i]; x += out.call(out.n); }"},
    {"struct @_pair { Function *a, *b; } @_stored; "
     "NOINLINE void @_assign(struct @_pair *to, const struct @_pair *from) { *to = *from; }",
     "{ struct @_pair pair = {$A, $B}; @_assign(&@_stored, &pair); x += @_stored.a(x) + "
     "@_stored.b(x); }"},
};

constexpr unsigned kLayers = 4;
constexpr unsigned kWidth = 3;

class Generator {
 public:
  Generator(unsigned seed, bool withPointers) : random_(seed), withPointers_(withPointers) {}

  GeneratedProgram generate() {
    mayRealign_ = below(4) == 0;
    program_.source = "#include \"generated.h\"\n";
    for (unsigned layer = kLayers; layer-- > 0;) {
      for (unsigned index = 0; index < kWidth; ++index)
        addFunction(nameOf(layer, index), layer + 1);
    }
    addFunction("start", 0);
    return program_;
  }

 private:
  // std::uniform_int_distribution differs between libraries.
  unsigned below(size_t limit) { return random_() % limit; }
  template <typename Items>
  const auto& pick(const Items& items) {
    return items[below(std::size(items))];
  }
  static std::string nameOf(unsigned layer, unsigned index) {
    return 'f' + std::to_string(layer * kWidth + index);
  }

  void drawFields(unsigned calleeLayer) {
    fields_ = {{'A', nameOf(calleeLayer, below(kWidth))},
               {'B', nameOf(calleeLayer, below(kWidth))},
               {'N', std::to_string(3 + below(below(2) ? 20 : 300))},
               {'P', std::to_string(32 << below(4))}};
  }

  std::string fill(std::string_view text, const std::string& name) const {
    std::string filled;
    for (size_t at = 0; at < text.size(); ++at) {
      filled += text[at] == '@'   ? name
                : text[at] == '$' ? fields_.at(text[++at])
                                  : std::string(1, text[at]);
    }
    return filled.empty() ? filled : filled + '\n';
  }

  void addFunction(const std::string& name, unsigned calleeLayer) {
    const bool isLeaf = calleeLayer == kLayers;
    const Local* local = &pick(kLocals);
    if (local->realigns && !mayRealign_) local = &kLocals[0];
    program_.realigns |= local->realigns;
    drawFields(calleeLayer);
    std::string body = fill(local->first, name);
    const std::string after = fill(local->after, name);
    for (unsigned call = 0, calls = isLeaf ? 0 : 1 + below(2); call < calls; ++call) {
      const Snippet& snippet =
          withPointers_ && below(2) ? pick(kIndirectCalls) : pick(kDirectCalls);
      drawFields(calleeLayer);
      const std::string helper = name + '_' + std::to_string(call);
      program_.source += fill(snippet.before, helper);
      body += fill(snippet.body, helper);
    }
    drawFields(calleeLayer);
    const char* ending = isLeaf || below(3) ? "return x;" : "return $A(x);";
    program_.source += (name == "start" ? "ENTRY u32 start(void) { u32 x = zero;\n"
                                        : "NOINLINE u32 " + name + "(u32 x) {\n") +
                       body + after + fill(ending, name) + "}\n";
  }

  std::mt19937 random_;
  const bool withPointers_;
  bool mayRealign_ = false;
  std::map<char, std::string> fields_;
  GeneratedProgram program_;
};

}  // namespace

GeneratedProgram generateProgram(unsigned seed, bool withPointers) {
  return Generator(seed, withPointers).generate();
}

}  // namespace stackcheck::test
