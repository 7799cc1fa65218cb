# shellcheck shell=dash
# kernels: x86
# prepare: slower
# clock: instructions
kp_start --event=cpu-clock:2khz
load_dpnic
ip link set dp0 up
job chain 50
job timer 80
kp_control --mark=traffic
job traffic 20000
kp_control --mark=signals
job signals 1
