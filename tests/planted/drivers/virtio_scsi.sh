# shellcheck shell=dash disable=SC2034
# sources: drivers/scsi/virtio_scsi.c drivers/scsi/sd.h
# objects: virtio_scsi
# modules: sd_mod
# qemu: -device virtio-scsi-pci,num_queues=1 -blockdev null-co,node-name=lun,size=68719476736,read-zeroes=on -device scsi-hd,drive=lun
module=virtio_scsi
/usr/bin/modprobe sd_mod

bring_up() {
    await_file /dev/sda
}

take_down() {
    :
}

work_default() {
    read_disk /dev/sda 2
}

work_single() {
    for_a_while dd if=/dev/sda of=/dev/null bs=4k iflag=direct conv=noerror
}

work_starved() {
    starve_disk sda
}
