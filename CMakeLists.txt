cmake_minimum_required(VERSION 4.4)
project(stackcheck VERSION 0.1.0 LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "stackcheck needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# The compiler's C++ library may be newer than the system's.
add_link_options(-static-libstdc++ -static-libgcc)

# Clang, which lints and fuzzes, would take the system's C++ library and not that of GCC 16.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_folder)
  add_compile_options(--gcc-install-dir=${gcc_folder})
  add_link_options(--gcc-install-dir=${gcc_folder})
endif()

option(STACKCHECK_TESTS "Build the tests" OFF)

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)
find_library(RE2_LIBRARY libre2.a REQUIRED)
find_library(ELF_LIBRARY libelf.a REQUIRED)

set(llvm_components Object DebugInfoDWARF DebugInfoDWARFLowLevel Demangle MC MCDisassembler Support TargetParser)
foreach(target AArch64 ARM RISCV X86)
  list(APPEND llvm_components ${target}Desc ${target}Disassembler ${target}Info)
endforeach()
llvm_map_components_to_libnames(llvm_libraries ${llvm_components})

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS checker/*.cpp linker/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(stackcheck_library STATIC ${library_sources})
target_include_directories(stackcheck_library PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(stackcheck_library SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(stackcheck_library PUBLIC
  ${llvm_libraries} ${RE2_LIBRARY} ${ELF_LIBRARY} CLI11::CLI11 Threads::Threads)
set(common_headers <algorithm> <array> <deque> <functional> <map> <memory> <optional> <set> <span> <string>
  <unordered_map> <vector> <llvm/ADT/DenseMap.h> <llvm/ADT/STLExtras.h> <llvm/ADT/StringExtras.h>)
target_precompile_headers(stackcheck_library PRIVATE ${common_headers})
# checker/image/dwarf/llvm_guards.cpp says why.
foreach(symbol
    _ZNK4llvm13DataExtractor10getULEB128EPmPNS_5ErrorE
    _ZNK4llvm13DataExtractor10getSLEB128EPmPNS_5ErrorE
    _ZNK4llvm13DataExtractor11getUnsignedEPmjPNS_5ErrorE
    _ZN4llvm14DWARFFormValue12extractValueERKNS_18DWARFDataExtractorEPmNS_5dwarf10FormParamsEPKNS_12DWARFContextEPKNS_9DWARFUnitE)
  target_link_options(stackcheck_library INTERFACE LINKER:--wrap=${symbol},-u,__wrap_${symbol})
endforeach()
set_source_files_properties(checker/support/version.cpp PROPERTIES
  COMPILE_DEFINITIONS STACKCHECK_VERSION="${PROJECT_VERSION}")

# `#include "NAME.inc"` gives `source` the text of each of these files, as a string literal.
function(embed source)
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    get_filename_component(name ${file} NAME)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
  endforeach()
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/embedded)
endfunction()
file(GLOB html_parts CONFIGURE_DEPENDS checker/report/html/*)
embed(checker/report/html.cpp ${html_parts})
file(GLOB library_rules CONFIGURE_DEPENDS checker/platform/libraries/*)
embed(checker/platform/c_library.cpp ${library_rules})

add_executable(stackcheck checker/cli/main.cpp)
target_link_libraries(stackcheck PRIVATE stackcheck_library)
# Relocating LLVM's tables and loading shared libraries would take most of a small run.
target_link_options(stackcheck PRIVATE -no-pie LINKER:--gc-sections,--as-needed)

include(linker/install/install.cmake)

if(STACKCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
