#include "checker/frames/known_names.h"

#include <algorithm>
#include <initializer_list>

namespace stackcheck {
namespace {

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

bool namesColdPart(std::string_view name) {
  const size_t last = name.find_last_not_of(".0123456789");
  return last != std::string_view::npos && name.substr(0, last + 1).ends_with(".cold");
}

bool returnsTwiceByName(std::string_view name) {
  return isAmong(name, {"setjmp", "sigsetjmp", "getcontext", "vfork"});
}

bool neverReturnsByName(std::string_view name) {
  const bool throwsStandardError = name.starts_with("_ZSt") && name.find("__throw_") <= 6;
  return throwsStandardError || isAmong(name, {"abort",
                                               "exit",
                                               "Exit",
                                               "quick_exit",
                                               "pthread_exit",
                                               "longjmp",
                                               "siglongjmp",
                                               "longjmp_chk",
                                               "assert_fail",
                                               "assert_func",
                                               "stack_chk_fail",
                                               "libc_start_main",
                                               "cxa_throw",
                                               "cxa_rethrow",
                                               "cxa_bad_cast",
                                               "cxa_bad_typeid",
                                               "cxa_throw_bad_array_new_length",
                                               "cxa_end_cleanup",
                                               "Unwind_Resume",
                                               "ZSt9terminatev"});
}

}  // namespace stackcheck
