# shellcheck shell=dash disable=SC2034
# sources: drivers/nvme/host
# objects: pci
# modules: nvme-core
# qemu: -blockdev null-co,node-name=nvme,size=68719476736,read-zeroes=on -device nvme,drive=nvme,serial=nvme
module=nvme
/usr/bin/modprobe nvme-core

bring_up() {
    await_file /dev/nvme0n1
}

take_down() {
    :
}

work_default() {
    read_disk /dev/nvme0n1 1
}

work_parallel() {
    read_disk /dev/nvme0n1 4
}

work_crowded() {
    read_disk /dev/nvme0n1 12
}

work_starved() {
    starve_disk nvme0n1
}

work_impatient() {
    read_impatiently nvme0n1
}
