/* Source markers for stackcheck, in C, C++ and preprocessed assembly.
 *
 * Each stands at file scope and states what a rule of the policy file can. In C it follows a
 * declaration of the function that it names. Markers go in a section that isn't loaded, and refer
 * to no symbol, so they change no byte of the program and keep nothing alive.
 *
 * A number is made of literals and macros, with + - * / << and parentheses.
 */
#ifndef STACKCHECK_H
#define STACKCHECK_H

/* The function is the entry of a stack of this size. */
#define STACKCHECK_LIMIT(function, bytes) STACKCHECK_MARK_(limit, function, bytes)
/* At most this many calls of the function are active at once. */
#define STACKCHECK_RECURSION(function, depth) STACKCHECK_MARK_(recursion, function, depth)
/* The function's indirect calls reach only the functions listed after it. */
#define STACKCHECK_TARGETS(function, ...) STACKCHECK_MARK_(targets, function, __VA_ARGS__)
/* The most that alloca and variable-length arrays take in the function. */
#define STACKCHECK_DYNAMIC(function, bytes) STACKCHECK_MARK_(dynamic, function, bytes)
/* The whole cost of the function and its callees. */
#define STACKCHECK_BOUND(function, bytes) STACKCHECK_MARK_(bound, function, bytes)
/* The function grows or switches the stack by itself. */
#define STACKCHECK_CHECKS_STACK(function) STACKCHECK_MARK_(checks, function, 1)

/* A record is seven strings: version, kind, file, line, compiled file, function, value. */
#define STACKCHECK_MARK_(kind, ...) STACKCHECK_EXPANDED_(kind, __LINE__, __VA_ARGS__)
#define STACKCHECK_EXPANDED_(...) STACKCHECK_RECORD_(__VA_ARGS__)

/* clang-format off */
#if !defined(__ELF__)
#  ifdef __ASSEMBLER__
#    define STACKCHECK_RECORD_(kind, line, function, ...)
#  else
#    define STACKCHECK_RECORD_(kind, line, function, ...) struct stackcheck_ignored_
#  endif
#elif defined(__ASSEMBLER__)
#  define STACKCHECK_RECORD_(kind, line, function, ...) \
     .pushsection .stackcheck, ""; \
     .asciz "1", #kind, __FILE__, #line, __BASE_FILE__, #function, #__VA_ARGS__; \
     .popsection
#else
#  ifdef __cplusplus
#    define STACKCHECK_DECLARED_(function)
#  else
#    define STACKCHECK_DECLARED_(function) extern char stackcheck_unused_[sizeof(&function)];
#  endif
#  define STACKCHECK_TEXT_(...) #__VA_ARGS__
#  define STACKCHECK_QUOTED_(...) STACKCHECK_TEXT_(__VA_ARGS__)
#  define STACKCHECK_RECORD_(kind, line, function, ...) \
     STACKCHECK_DECLARED_(function) \
     __asm__(".pushsection .stackcheck, \"\"\n.asciz " \
             STACKCHECK_QUOTED_("1", #kind, __FILE__, #line, __BASE_FILE__, #function, #__VA_ARGS__) \
             "\n.popsection")
#endif
/* clang-format on */

#endif
