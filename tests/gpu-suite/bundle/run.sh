#!/bin/sh
# Runs the GPU suite, the examples and the benchmarks, and ends within eight minutes. It needs an
# NVIDIA driver and nothing else. An argument gives another limit, in seconds.
# Exit status: 0 if nothing failed, 77 if nothing could run (no GPU, or too old a driver), 1 otherwise.
cd "$(dirname "$0")" || exit 1
# compute-sanitizer and cuBLAS are usually under /usr/local/cuda.
export PATH="$PATH:/usr/local/cuda/bin"
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib:/usr/local/cuda/lib64"

grep release toolkit.txt
exec ./gpu-suite --bundle "$@"
