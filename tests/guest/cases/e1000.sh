# shellcheck shell=dash
# kernels: 6.1 6.12?
# modules: e1000
# programs: perf tests/helpers/random_ping
# clock: instructions
# The pause before each packet is of up to a whole period, so both timers meet it at a random place.
set_up_e1000
echo 0 0 >/proc/sys/net/ipv4/ping_group_range
kp_start --event=cpu-clock:3989hz
perf record -q -a -e cpu-clock -c 275000 -B -N -o /tmp/perf.data -- random_ping 10.9.9.2 25000 275
kp_stop
perf report -q -i /tmp/perf.data --stdio --sort dso,symbol -n >perf-report
tear_down_e1000
