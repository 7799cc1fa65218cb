# shellcheck shell=dash
# kernels: 6.1? 6.12?
# modules: ahci sd_mod e1000
# qemu: -blockdev null-co,node-name=sata,read-zeroes=on -device ahci,id=sata -device ide-hd,bus=sata.0,drive=sata
# A disk whose driver is on no stack, a device that is bound by hand, and a card that goes with its driver.
kp_start --waits
/usr/bin/modprobe -a sd_mod ahci
until disk=$(basename /sys/devices/pci*/*/ata*/host*/target*/*/block/sd?) && [ -e "/dev/$disk" ]; do sleep 0.1; done
sleep 1
kp_control --save=loading
dd if="/dev/$disk" of=/dev/null bs=4k count=200 iflag=direct
clock=$(basename "$(readlink /sys/class/rtc/rtc0/device)")
echo "$clock" >/sys/bus/pnp/drivers/rtc_cmos/unbind
echo "$clock" >/sys/bus/pnp/drivers/rtc_cmos/bind
kp_control --save=working
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
set_up_e1000
kp_control --reset
ping -q -A -c 500 10.9.9.2
tear_down_e1000
kp_control --save=unloading
