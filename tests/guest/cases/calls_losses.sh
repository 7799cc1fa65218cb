# shellcheck shell=dash
# kernels: 6.1 6.12?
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
# The storm overruns the buffers while kp_calls measures its own cost, and is over before it counts.
(
    until grep -qsx 1 /sys/kernel/tracing/instances/*[0-9]/tracing_on; do :; done
    calls=$(pidof kp_calls)
    kill -STOP "$calls"
    sleep 2
    echo storm 0 >$run
    kill -CONT "$calls"
) &
# On the storm's own CPU, a slow emulator would leave no batch of that measurement whole.
taskset 1 kp_calls timed --functions=timed_storm,timed_empty --buffer-size=64k --format=json -o calmed.json --duration=1
wait $!
taskset 2 sh -c "echo storm 200 >$run"
# shellcheck disable=SC2016 # for the inner shell
in_storm cleared.json -- sh -c 'echo storm 0 >'$run'; cd /sys/kernel/tracing; for file in trace instances/*/trace; do : >$file; done'
taskset 2 sh -c "echo storm 200 >$run"
in_storm skipped.json --probes --buffer-size=32M -- taskset 2 sh -c "echo internal 20000 >$run"
echo storm 0 >$run
