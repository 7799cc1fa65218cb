# shellcheck shell=dash
# kernels: none
# modules: e1000
# desktop: e1000_alone
# For tests/full/recipes.bats, on riscv64, which has no test driver.
serve_as_board
