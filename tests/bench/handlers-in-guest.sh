# shellcheck shell=dash disable=SC2154 # start_tcp sets $sender
# modules: e1000
# qemu: -icount shift=1,sleep=off -smp 1
# The guest's half of `handlers`. Each line of `rates` is a name, bytes and nanoseconds.
under() {
    name=$1
    shift
    kp_start "$@"
    measure_rate "$name" 4
    kp_stop
}

set_up_e1000
start_tcp
measure_rate alone 2
under default
kp_control --save=default
under no-bpf --no-bpf
measure_rate alone-again 1
kill "$sender"
tear_down_e1000
