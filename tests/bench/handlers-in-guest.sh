# shellcheck shell=dash
# modules: e1000
# qemu: -icount shift=1,sleep=off -smp 1
# The guest's half of `handlers`. Each line of `rates` is a name, bytes and nanoseconds.
now() {
    sed -n 's/^now at \([0-9]*\) .*/\1/p' /proc/timer_list
}

# measure NAME SECONDS
measure() {
    bytes=$(cat /sys/class/net/eth0/statistics/tx_bytes) start=$(now)
    sleep "$2"
    echo "$1 $(($(cat /sys/class/net/eth0/statistics/tx_bytes) - bytes)) $(($(now) - start))" >>rates
}

# A flush comes every four seconds, so that is how long a recording is measured.
under() {
    name=$1
    shift
    kp_start "$@"
    measure "$name" 4
    kp_stop
}

set_up_e1000
# shellcheck disable=SC2154 # set_up_e1000 sets it
nsenter -t "$far" -n nc -l -p 5001 -e dd of=/dev/null bs=64k &
sleep 0.2
nc 10.9.9.2 5001 -e dd if=/dev/zero bs=64k &
sender=$!
sleep 0.5
measure alone 2
under default
kp_control --save=default
under no-bpf --no-bpf
measure alone-again 1
kill "$sender"
tear_down_e1000
