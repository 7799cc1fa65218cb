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

# For a trial that adds a disk with that serial number.
work_slow_disk() {
    await_file /dev/nvme1n1
    read_disk "/dev/$(grep -l slow /sys/block/nvme*/device/serial | cut -d/ -f4)" 4
}

work_starved() {
    starve_disk nvme0n1
}

work_impatient() {
    read_impatiently nvme0n1
}
