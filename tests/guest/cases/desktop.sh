# shellcheck shell=dash
# kernels: armhf arm64
# modules: e1000
# desktop: main_job
serve_as_board
