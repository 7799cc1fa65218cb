# shellcheck shell=dash
# kernels: 6.12
# clock: instructions
# modules: nvme
# qemu: -blockdev null-co,node-name=probed,read-zeroes=on,latency-ns=1000000 -device nvme,drive=probed,serial=probed
# The disk is slow enough for the reader to sleep. The same reads, without and with the probes that end a request inside the handler.
modprobe nvme
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
for option in no-waits waits; do
    kp_record "--$option" -- dd if=/dev/nvme0n1 of=/dev/null bs=4k count=300 iflag=direct
    kp_control --save=$option
done
