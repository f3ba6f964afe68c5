cmake_minimum_required(VERSION 4.4)
project(firmware C)

find_package(stackcheck REQUIRED)

add_executable(firmware main.c)
target_link_options(firmware PRIVATE -nostdlib)
stackcheck_target(firmware ENTRIES _start NOTE)
