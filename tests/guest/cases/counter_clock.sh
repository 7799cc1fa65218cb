# shellcheck shell=dash
# kernels: arm64
# drivers: dpSlow halting handlers
# prepare: callers
# programs: tests/helpers/callers
# qemu: -device edu
# clock: instructions
# Each part leaves a session of its name.

# part NAME OPTION...: the CPU works a tenth of the time, in long bursts and then in short ones.
part() {
    name=$1
    shift
    kp_start --waits "$@"
    kp_control --reset
    insmod /drivers/dpSlow.ko
    insmod /drivers/handlers.ko
    for _ in 1 2 3 4 5 6 7 8; do
        echo "unlocked 1" >/sys/module/dpSlow/parameters/run
        sleep 0.18
    done
    run_handler timer 300 400
    echo "locked 5" >/sys/module/dpSlow/parameters/run
    echo "inline 5" >/sys/module/dpSlow/parameters/run
    run_handler interrupt 30 5000
    run_handler hrtimer 30 3000
    run_handler delay 100 1500
    kp_control --save="$name"
    kp_stop
    rmmod handlers dpSlow
}

insmod /drivers/halting.ko
part default
# Beside a timer, the kernel is left to keep the rate, as it is with an NMI.
part frequency --event=cycles --event=cpu-clock:100hz
part period --event=cycles:100000:k

kp_start
kp_control --reset
for job in reader copier sorter; do
    callers $job
    kp_control --save=$job
done
