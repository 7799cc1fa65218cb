# shellcheck shell=dash
# kernels: none
# modules: e1000
# desktop: ci_job
serve_as_board
