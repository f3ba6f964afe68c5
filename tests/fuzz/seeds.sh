#!/usr/bin/env bash
# Usage: tests/fuzz/seeds.sh
# Builds each target's first inputs under corpus/, and the programs that some targets read.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
inputs=$root/testdata/inputs
stackcheck=$root/build/stackcheck
mkdir -p corpus/{loader,analysis,policy,markers,note,script,saved,pclntab}

# Page-sized padding would only waste mutations.
link=(ld.lld-22 -z max-page-size=16 -z norelro)
for target in x86_64-linux i386-linux aarch64-linux riscv64-linux riscv32 armv7a-none-eabi \
  thumbv6m-none-eabi thumbv7em-none-eabi; do
  for source in mixed.c leaf.c catch.cpp; do
    clang-22 --target=$target -O2 -g -fPIC -c "$inputs/$source"
  done
  "${link[@]}" -shared mixed.o leaf.o catch.o -o corpus/loader/$target.so
  cp mixed.o corpus/loader/$target.o
  llvm-strip-22 -g mixed.o leaf.o catch.o
  llvm-ar-22 rcs corpus/analysis/$target.a mixed.o leaf.o catch.o
  llvm-strip-22 corpus/loader/$target.so -o corpus/analysis/$target.so
done
gcc -O2 -g -gz -c "$inputs/mixed.c" -o corpus/loader/compressed.o
llvm-objcopy-22 --strip-sections corpus/loader/x86_64-linux.so corpus/loader/bare.so
cp corpus/analysis/*.a corpus/loader

cat >marked.c <<'SOURCE'
#include "stackcheck.h"
int start(int), choose(int);
STACKCHECK_LIMIT(start, 64 * 1024);
STACKCHECK_RECURSION(choose, 4);
STACKCHECK_TARGETS(choose, start, choose);
SOURCE
gcc -c -I"$root/checker/policy/include" marked.c
llvm-objcopy-22 --dump-section .stackcheck=corpus/markers/seed marked.o

cat >vectors.s <<'SOURCE'
.section .isr_vector, "a"
.word 0x20008000, start, leaf, leaf, 0, 0, 0, 0, 0, 0, 0, leaf, 0, 0, leaf, choose
SOURCE
"$stackcheck" link --note --limit 64K -o report.txt -- arm-none-eabi-gcc -mcpu=cortex-m3 -O2 -g \
  -nostdlib -e start -Wl,-N,--section-start=.isr_vector=0 vectors.s "$inputs"/*.c -lgcc \
  -o firmware.elf
llvm-objcopy-22 --dump-section .note.stackcheck.result=corpus/note/seed firmware.elf copy.elf
llvm-strip-22 -g firmware.elf -o corpus/analysis/firmware.elf
"$stackcheck" firmware.elf --format json -o corpus/saved/fits.json
"$stackcheck" corpus/loader/x86_64-linux.o --format json -o corpus/saved/open.json || (($? == 1))

cp "$root/tests/fuzz/policy.toml" corpus/policy
cp "$root"/testdata/scripts/* corpus/script
echo 'package main; func main() {}' >empty.go
/usr/lib/go-1.19/bin/go build -ldflags='-s -w' -o go.elf empty.go
printf '\377\0\0\0\1' >corpus/pclntab/seed
