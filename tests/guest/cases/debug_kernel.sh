# shellcheck shell=dash
# kernels: none
# For tests/full/debug_kernel.bats, on the kernel that has dpNic built in.
kp_start
job shares 300
job chain 100
