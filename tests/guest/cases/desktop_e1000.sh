# shellcheck shell=dash
# kernels: riscv64
# modules: e1000
# desktop: e1000_alone
serve_as_board
