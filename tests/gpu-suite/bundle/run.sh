#!/bin/sh
# Runs the GPU suite, the examples and the benchmarks. It needs an NVIDIA driver and nothing else.
# Exit status: 0 if all went well, 77 if nothing could run (no GPU, or too old a driver), 1 otherwise.
cd "$(dirname "$0")" || exit 1
PATH="$PATH:/usr/local/cuda/bin" # where compute-sanitizer usually is

grep release toolkit.txt
./gpu-suite
status=$?
[ "$status" = 77 ] && exit 77
[ "$status" = 0 ] || status=1

for example in examples/*; do
    [ -x "$example" ] || continue
    if "./$example"; then
        echo "$example ... passed"
    else
        echo "$example ... FAILED"
        status=1
    fi
done

./gpu-suite --bench || status=1
exit "$status"
