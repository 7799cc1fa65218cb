# shellcheck shell=dash
# modules: nvme
# programs: fio
# qemu: -blockdev null-co,node-name=slow,size=1073741824,read-zeroes=on,latency-ns=2000000 -device nvme,drive=slow,serial=slow
# A part of `requests`. Beside fio's report of each job it leaves the kernel's own counts, before and after.
# job NAME FIO-OPTION...
job() {
    name=$1
    shift
    kp_control --reset
    cat /sys/block/nvme0n1/stat >"$name.stat"
    fio --name=reads --filename=/dev/nvme0n1 --rw=randread --direct=1 --lat_percentiles=1 --thread \
        --group_reporting --output-format=json --output="$name.json" "$@"
    cat /sys/block/nvme0n1/stat >>"$name.stat"
    kp_control --save="$name"
}

modprobe nvme
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
kp_start --waits
job one --io_size=4000k
job sixteen --io_size=1000k --numjobs=16
job libaio --io_size=16000k --ioengine=libaio --iodepth=16
