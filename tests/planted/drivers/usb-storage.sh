# shellcheck shell=dash disable=SC2034
# sources: drivers/usb/storage drivers/scsi/sd.h
# objects: usb scsiglue protocol transport initializers sierra_ms option_ms usual-tables
# modules: xhci-pci sd_mod
# qemu: -device qemu-xhci -blockdev null-co,node-name=stick,size=68719476736,read-zeroes=on -device usb-storage,drive=stick
module=usb-storage
/usr/bin/modprobe -a xhci-pci sd_mod

bring_up() {
    await_file /dev/sda
}

take_down() {
    :
}

work_default() {
    read_disk /dev/sda 1
}

work_parallel() {
    read_disk /dev/sda 4
}

work_sparse() {
    echo 10 >/sys/block/sda/device/power/autosuspend_delay_ms
    echo auto >/sys/block/sda/device/power/control
    read_sparsely /dev/sda
    echo on >/sys/block/sda/device/power/control
}
