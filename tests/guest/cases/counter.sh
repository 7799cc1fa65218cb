# shellcheck shell=dash
# kernels: arm64
keep_sample_rate
kp_start --event=CPU_CLK_UNHALTED:500000
load_dpnic
job shares 600
job chain 100
job timer 100
