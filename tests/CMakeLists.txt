find_package(GTest REQUIRED)

# Tests spend their time in the tool and in compilers, so optimising them only slows the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC stackcheck_library GTest::gtest GTest::gmock)
set_source_files_properties(support/workspace.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PROGRAM=\"${PROJECT_BINARY_DIR}/stackcheck\"")
target_precompile_headers(test_support PRIVATE ${common_headers} <filesystem> <gmock/gmock.h>)

# Every build compiles the fuzz targets, so that they stay whole. scripts/fuzz links them.
add_library(fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC stackcheck_library)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

# Each folder that holds *_test.cpp files is one test program.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  file(GLOB suite_sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${suite_sources})
  target_link_libraries(${suite}_tests PRIVATE test_support GTest::gtest_main)
  target_precompile_headers(${suite}_tests REUSE_FROM test_support)
  add_dependencies(${suite}_tests stackcheck)
  add_test(NAME ${suite} COMMAND ${suite}_tests --gtest_brief=1)
endforeach()
# The longest suites start first, so that no core is left with one at the end.
set_tests_properties(machine nosplit PROPERTIES COST 1)

find_library(UNICORN_LIBRARY unicorn REQUIRED)
target_link_libraries(machine_tests PRIVATE ${UNICORN_LIBRARY})
