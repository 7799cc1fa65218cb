# shellcheck shell=dash
# kernels: 6.1 6.12
# drivers: timed
run=/sys/module/timed/parameters/run
insmod /drivers/dpCore.ko
insmod /drivers/timed.ko
# in_storm FILE ARGUMENT...: the small buffers have overrun before the counting starts.
in_storm() {
    file=$1
    shift
    kp_calls timed --functions=timed_storm,timed_empty --buffer-size=64k --format=json -o "$file" "$@"
}

kp_calls timed --slow=timed_xmit:10s --flow=timed_job_deep --probes --functions=timed_xmit --format=json -o clean.json -- \
    sh -c "echo deep 300 >$run"

taskset 2 sh -c "echo storm 200 >$run"
in_storm storm.json -- sleep 1
# Without the module's file, each call has its caller recorded, which fills the other buffer too.
(until grep -qx function /sys/kernel/tracing/instances/*/current_tracer 2>/dev/null &&
    grep -qs '^overrun: [1-9]' /sys/kernel/tracing/instances/*[0-9]/per_cpu/cpu1/stats; do :; done
    echo storm 0 >$run) &
in_storm calmed.json -- sleep 1
wait $!
taskset 2 sh -c "echo storm 200 >$run"
# shellcheck disable=SC2016 # for the inner shell
in_storm cleared.json -- sh -c 'echo storm 0 >'$run'; cd /sys/kernel/tracing; for file in trace instances/*/trace; do : >$file; done'
taskset 2 sh -c "echo storm 200 >$run"
in_storm skipped.json --probes --buffer-size=32M -- taskset 2 sh -c "echo internal 20000 >$run"
echo storm 0 >$run
