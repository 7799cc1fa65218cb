# shellcheck shell=dash
# Runs in the guest, behind a file of drivers/. That sets $module, and defines:
#
#     bring_up, take_down    make the device ready after insmod, and undo that before rmmod
#     work_NAME              a kind of load, which goes on until it is ended; or only work_default
# shellcheck disable=SC2154 # the driver's file sets $module
loaded='' recording='none'

is_built_in() {
    [ ! -d "/drivers/$module" ]
}

load_driver() {
    [ -z "$loaded" ] || return 0
    is_built_in || insmod "/drivers/$module/$module.ko" "$@"
    bring_up
    loaded=yes
}

unload_driver() {
    [ -n "$loaded" ] || return 0
    take_down
    is_built_in || rmmod "$module"
    loaded=''
}

set_fault() {
    parameters=/sys/module/$(echo "$module" | tr - _)/parameters
    echo "$2" >"$parameters/size"
    echo "$1" >"$parameters/fault"
}

# for_a_while COMMAND...: for the time of a trial.
for_a_while() {
    timeout "$seconds" "$@" 2>/dev/null || true
}

# read_disk DEVICE READERS
read_disk() {
    readers=''
    for _ in $(seq "$2"); do
        for_a_while dd if="$1" of=/dev/null bs=4k iflag=direct &
        readers="$readers $!"
    done
    # shellcheck disable=SC2086 # a list
    wait $readers
}

# read_impatiently DISK: with a short timeout.
read_impatiently() {
    echo 100 >"/sys/block/$1/queue/io_timeout"
    read_disk "/dev/$1" 1
    echo 30000 >"/sys/block/$1/queue/io_timeout"
}

# read_sparsely DEVICE: with pauses, in which it may be suspended.
read_sparsely() {
    for _ in $(seq $((8 * seconds))); do
        dd if="$1" of=/dev/null bs=4k count=1 iflag=direct 2>/dev/null
        sleep 0.05
    done
}

# The driver's two cards are eth0 and eth1, which goes to a namespace of its own.
connect_cards() {
    unshare -n nc -ll -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null &
    far=$!
    until [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
    ip link set eth1 netns "$far"
    nsenter -t "$far" -n sh -c 'ip addr add 10.9.9.2/24 dev eth1 && ip link set eth1 up'
    ip addr add 10.9.9.1/24 dev eth0
    ip link set eth0 up
    until ping -c 1 -W 1 10.9.9.2 >/dev/null; do :; done
}

disconnect_cards() {
    nsenter -t "$far" -n ip link set eth1 netns $$
    kill "$far"
}

send_tcp() {
    for_a_while nc 10.9.9.2 5001 -e dd if=/dev/zero bs=64k
}

send_pings() {
    for_a_while ping -q -A 10.9.9.2
}

# Two tasks keep changing a card's address, for which the kernel takes rtnl.
configure_card() {
    address=$(cat /sys/class/net/eth0/address) tasks=''
    for task in 1 2; do
        change="ip link set eth0 address 02:00:00:00:0$task"
        for_a_while sh -c "while $change:01 && $change:02; do :; done" &
        tasks="$tasks $!"
    done
    for_a_while ping -q -i 0.01 10.9.9.2
    # shellcheck disable=SC2086 # a list
    wait $tasks
    ip link set eth0 address "$address"
    nsenter -t "$far" -n ip neigh flush dev eth1
}

# starve_disk NAME: its queue has fewer tags than readers.
starve_disk() {
    tags=$(cat "/sys/block/$1/queue/nr_requests")
    echo 4 >"/sys/block/$1/queue/nr_requests"
    read_disk "/dev/$1" 8
    echo "$tags" >"/sys/block/$1/queue/nr_requests"
}

# Unlike those, it goes on at the same pace when packets are lost.
send_flood() {
    for_a_while ping -q -i 0.001 10.9.9.2
}

await_file() {
    until [ -e "$1" ]; do sleep 0.1; done
}

# trial NAME FAULT SIZE WORK SECONDS loaded|reloaded [RECORDING-OPTION]...
trial() {
    name=$1 fault=$2 size=$3 work=$4 seconds=$5 life=$6
    shift 6
    if [ "$*" != "$recording" ]; then
        [ "$recording" = none ] || kp_stop
        kp_start "$@"
        recording=$*
    fi
    if [ "$life" = reloaded ]; then unload_driver; else load_driver; fi
    kp_control --reset
    load_driver fault="$fault" size="$size"
    set_fault "$fault" "$size"
    "work_$work"
    if [ "$life" = reloaded ]; then unload_driver; else set_fault 0 0; fi
    kp_control --save="$name"
}
