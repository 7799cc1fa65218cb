# shellcheck shell=dash disable=SC2154 # start_tcp sets $sender
# modules: e1000 nvme
# qemu: -icount shift=1,sleep=off -smp 1
# qemu: -blockdev null-co,node-name=nvme,size=68719476736 -device nvme,drive=nvme,serial=nvme
# seconds: 900
# The guest's half of `memory`. Each line of `rates` is a job, a recording, its work and nanoseconds.

# How long the guest idles for the disk depends on the host, so there the reader's CPU time counts.
reader_time() {
    cut -d' ' -f1 "/proc/$reader/schedstat"
}

reads() {
    awk '{ print $1 }' /sys/block/nvme0n1/stat
}

# timed JOB RECORDING WORK WORD...: gives each word to the driver.
timed() {
    job=$1 recording=$2 work=$3 start=$(nanoseconds)
    shift 3
    for word; do
        echo "$word 100000" >/sys/module/burst/parameters/run
    done
    echo "$job $recording $work $(($(nanoseconds) - start))" >>rates
}

# all_jobs RECORDING SECONDS
all_jobs() {
    start_tcp
    measure_rate "e1000 $1" "$2"
    kill "$sender"
    dd if=/dev/nvme0n1 of=/dev/null bs=4k iflag=direct &
    reader=$!
    sleep 0.1
    measure_rate "nvme $1" 1 reads reader_time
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
