# shellcheck shell=dash
# modules: nvme
# programs: fio
# qemu: -blockdev null-co,node-name=slow,size=1073741824,read-zeroes=on,latency-ns=2000000 -device nvme,drive=slow,serial=slow
# A part of `requests`.
modprobe nvme
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
kp_start --waits
for depth in 1 16; do
    kp_control --reset
    fio --name=reads --filename=/dev/nvme0n1 --rw=randread --direct=1 --ioengine=libaio --iodepth=$depth \
        --io_size=4000k --lat_percentiles=1 --thread --output-format=json --output=fio-$depth
    kp_control --save=depth-$depth
done
