# shellcheck shell=dash
load_dpnic
# The job runs on the second CPU, and all else on the first.
taskset -p 1 $$ >/dev/null
taskset -p 2 "$(pidof dpNic)" >/dev/null
kp_start --event=cpu-clock:2khz
job tickless 1000
