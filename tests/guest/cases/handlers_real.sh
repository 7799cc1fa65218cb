# shellcheck shell=dash
# kernels: x86
# modules: e1000 nvme
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
modprobe nvme
set_up_e1000
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
kp_start --waits
kp_control --mark=begin
cat /proc/interrupts >before
dd if=/dev/nvme0n1 of=/dev/null bs=4k count=2000 iflag=direct
ping -q -A -c 1000 10.9.9.2
cat /proc/interrupts >after
kp_control --mark=end
kp_stop
tear_down_e1000
