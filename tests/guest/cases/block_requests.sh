# shellcheck shell=dash
# kernels: 6.1 6.12? newest?
# modules: nvme xhci-pci usb-storage sd_mod i2c-piix4 i2c-dev
# disks: nvme
# qemu: -device qemu-xhci -blockdev null-co,node-name=stick,size=1073741824,read-zeroes=on -device usb-storage,drive=stick
# The SCSI and USB cores come after the daemon has started.
cat >load <<'END'
/usr/bin/modprobe -a nvme xhci-pci usb-storage sd_mod i2c-piix4 i2c-dev
until [ -e /dev/sda ] && [ -e /dev/nvme0n1 ]; do sleep 0.1; done
# Their partition tables are read by then.
sleep 1
: </dev/sda </dev/nvme0n1
kp_dump
kp_control --mark=begin
dd if=/dev/nvme0n1 of=/dev/null bs=4k count=200 iflag=direct
dd if=/dev/zero of=/dev/nvme0n1 bs=4k count=50 oflag=direct
dd if=/dev/sda of=/dev/null bs=4k count=100 iflag=direct
# The PC's SMBus has an EEPROM at 0x50, and nothing at 0x33.
bus=$(grep -l PIIX4 /sys/bus/i2c/devices/*/name | tr -dc '0-9-' | sed 's/.*-//')
for address in 0x50 0x50 0x50 0x33; do i2cget -y "$bus" $address 0; done
kp_control --mark=end
END
kp_record -- sh load
kp_control --save=with-bpf
kp_record --waits --no-bpf -- sh load
