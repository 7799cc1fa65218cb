# shellcheck shell=dash disable=SC2034
# sources: drivers/block/virtio_blk.c
# objects: virtio_blk
# qemu: -blockdev null-co,node-name=virtual,size=68719476736,read-zeroes=on -device virtio-blk-pci,drive=virtual,num-queues=1
module=virtio_blk
rmmod virtio_blk

bring_up() {
    await_file /dev/vda
}

take_down() {
    while pidof planted_poll >/dev/null; do sleep 0.1; done
}

work_default() {
    read_disk /dev/vda 2
}

work_starved() {
    starve_disk vda
}

work_parallel() {
    read_disk /dev/vda 4
}

work_impatient() {
    read_impatiently vda
}

work_sparse() {
    read_sparsely /dev/vda
}
