# shellcheck shell=dash
# modules: e1000 nvme
# qemu: -icount shift=1,sleep=off -smp 1
# qemu: -blockdev null-co,node-name=nvme,size=68719476736 -device nvme,drive=nvme,serial=nvme
# seconds: 900
# The guest's half of `memory`. Each line of `rates` is a job, a recording, its work and nanoseconds.
now() {
    sed -n 's/^now at \([0-9]*\) .*/\1/p' /proc/timer_list
}

# How long the guest idles for the disk depends on the host, so there the reader's CPU time counts.
reader_time() {
    cut -d' ' -f1 "/proc/$reader/schedstat"
}

sent_bytes() {
    cat /sys/class/net/eth0/statistics/tx_bytes
}

reads() {
    awk '{ print $1 }' /sys/block/nvme0n1/stat
}

# measure JOB RECORDING SECONDS COUNTER CLOCK
measure() {
    work=$($4) start=$($5)
    sleep "$3"
    echo "$1 $2 $(($($4) - work)) $(($($5) - start))" >>rates
}

# timed JOB RECORDING WORK WORD...: gives each word to the driver.
timed() {
    job=$1 recording=$2 work=$3 start=$(now)
    shift 3
    for word; do
        echo "$word 100000" >/sys/module/burst/parameters/run
    done
    echo "$job $recording $work $(($(now) - start))" >>rates
}

# all_jobs RECORDING SECONDS: a flush comes every four seconds, so a recording is measured that long.
all_jobs() {
    # shellcheck disable=SC2154 # set_up_e1000 sets it
    nsenter -t "$far" -n nc -l -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null &
    sleep 0.2
    nc 10.9.9.2 5001 -e dd if=/dev/zero bs=64k &
    sleep 0.3
    measure e1000 "$1" "$2" sent_bytes now
    kill $!
    dd if=/dev/nvme0n1 of=/dev/null bs=4k iflag=direct &
    reader=$!
    sleep 0.1
    measure nvme "$1" 1 reads reader_time
    kill $!
    insmod /drivers/burst.ko
    sleep 1
    timed churn "$1" 100000 churn
    timed million "$1" 1000000 leak leak leak leak leak leak leak leak leak leak
    timed churn-after "$1" 100000 churn
    rmmod burst
}

/usr/bin/modprobe nvme
set_up_e1000
all_jobs alone 1
kp_start --memory
# What the daemon does once, at its start, is not measured.
sleep 5
all_jobs memory 4
kp_stop
tear_down_e1000
