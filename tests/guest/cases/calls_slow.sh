# shellcheck shell=dash
# kernels: x86 arm64
# drivers: timed
run=/sys/module/timed/parameters/run
# truth FILE: what the driver has measured since the last time.
truth() {
    dmesg -c | sed -n 's/.*timed: \([a-z]* [0-9]*\)$/\1/p' >"$1"
}

insmod /drivers/dpCore.ko
truth /dev/null
kp_calls timed --format=json -o failed.json -- insmod /drivers/timed.ko fail=1 || echo $? >failed-status
truth /dev/null
kp_calls timed --slow=timed_init:100ms --format=json -o init.json -- insmod /drivers/timed.ko init_ms=300 exit_ms=200
truth init-truth
kp_calls /drivers/timed.ko,/drivers/dpCore.ko --slow=timed_xmit:25ms --format=json -o slow.json -- \
    taskset 1 sh -c "cat /sys/kernel/tracing/enabled_functions >hooks; echo xmit 100 >$run; echo callers 50 >$run; rmmod timed"
truth slow-truth
