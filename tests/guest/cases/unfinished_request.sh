# shellcheck shell=dash
# kernels: 6.1?
# modules: scsi_debug sd_mod
/usr/bin/modprobe -a sd_mod scsi_debug
until disk=$(ls /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block) && [ -e "/dev/$disk" ]; do sleep 0.1; done
kp_start --waits
dd if="/dev/$disk" of=/dev/null bs=4k count=50 iflag=direct
# Ten seconds, in jiffies.
echo 2500 >/sys/bus/pseudo/drivers/scsi_debug/delay
dd if="/dev/$disk" of=/dev/null bs=4k count=1 iflag=direct &
sleep 2
kp_stop
wait
echo 1 >/sys/bus/pseudo/drivers/scsi_debug/delay
