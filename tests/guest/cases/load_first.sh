# shellcheck shell=dash
# kernels: 6.1 6.12?
# prepare: slower
load_dpnic
kp_start --event=cycles:2khz
job shares 300
kp_dump
kp_report -l dpNic.ko >functions
