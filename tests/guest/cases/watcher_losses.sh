# shellcheck shell=dash
# kernels: second
# drivers: many
# programs: tests/helpers/cycle
# The watcher's reader stands still while more modules load than its ring has room for.
# shellcheck disable=SC2016 # for the inner shell
kp_calls lifeA --format=json -o calls.json -- sh -c 'kill -STOP $PPID
    cycle 300 idle=1 /drivers/many.ko >/dev/null; insmod /drivers/lifeA.ko; rmmod lifeA; kill -CONT $PPID'

kp_start --no-bpf --event=cpu-clock:100hz
daemon=$(pidof kprofd)
kill -STOP "$daemon"
cp /drivers/lifeB.ko gone.ko
insmod gone.ko
rmmod lifeB
rm gone.ko
kill -CONT "$daemon"
kp_dump
kp_report >before-gap 2>&1
kill -STOP "$daemon"
taskset 1 cycle 250 '' /drivers/lifeA.ko >/dev/null
kill -CONT "$daemon"
kp_dump
