# shellcheck shell=dash
# kernels: none
# seconds: 900
# modules: e1000 e1000e 8139cp pcnet32 vmxnet3 virtio_net nvme virtio_scsi ahci sym53c8xx sd_mod xhci-pci
# modules: usb-storage snd-hda-intel xfs btrfs
# programs: mkfs.xfs mkfs.btrfs
# disks: nvme
# qemu: -netdev hubport,id=n1,hubid=0 -device e1000e,netdev=n1,romfile=
# qemu: -netdev hubport,id=n2,hubid=0 -device rtl8139,netdev=n2,romfile=
# qemu: -netdev hubport,id=n3,hubid=0 -device pcnet,netdev=n3,romfile=
# qemu: -netdev hubport,id=n4,hubid=0 -device vmxnet3,netdev=n4,romfile=
# qemu: -netdev hubport,id=n5,hubid=0 -device virtio-net-pci,netdev=n5,romfile=
# qemu: -blockdev null-co,node-name=d1,read-zeroes=on -device virtio-scsi-pci,id=h1 -device scsi-hd,bus=h1.0,drive=d1
# qemu: -blockdev null-co,node-name=d2,read-zeroes=on -device ahci,id=h2 -device ide-hd,bus=h2.0,drive=d2
# qemu: -blockdev null-co,node-name=d3,read-zeroes=on -device lsi53c895a,id=h3 -device scsi-hd,bus=h3.0,drive=d3
# qemu: -blockdev null-co,node-name=d4,read-zeroes=on -device qemu-xhci -device usb-storage,drive=d4
# qemu: -audiodev none,id=silence -device intel-hda -device hda-output,audiodev=silence
# Loads, uses and unloads Debian's own drivers. Each leaves a session of its name.

# life MODULE COMMAND...: a driver that this kernel lacks, or has built in, is passed over.
life() {
    module=$1
    shift
    /usr/bin/modprobe "$module" && [ -e "/sys/module/$(echo "$module" | tr - _)/refcnt" ] || return 0
    "$@" || echo "$module" >>unused
    for _ in $(seq 20); do
        rmmod "$module" 2>/dev/null && break
        sleep 0.3
    done
    kp_control --save="$module"
}

eventually() {
    for _ in $(seq 100); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.2
    done
    return 1
}

# The newest card talks to the e1000 in the other namespace.
use_card() {
    card=$(ip -o link | awk -F': ' 'END { print $2 }')
    ip addr add 10.9.9.1/24 dev "$card"
    ip link set "$card" up
    # shellcheck disable=SC2154 # set_up_e1000 sets it
    nsenter -t "$far" -n ip neigh flush dev eth1
    eventually ping -c 1 -W 1 10.9.9.2
    ping -q -A -c 50 -w 3 10.9.9.2 || true
    timeout 1 nc 10.9.9.2 5001 -e dd if=/dev/zero bs=64k || true
}

use_disk() {
    eventually dd if="$1" of=/dev/null count=1 || return
    dd if="$1" of=/dev/null bs=4k count=100 iflag=direct
    dd if=/dev/zero of="$1" bs=256k count=10 conv=fsync
}

use_files() {
    "mkfs.$1" -q -f /dev/nvme0n1
    mkdir -p /disk
    mount -t "$1" /dev/nvme0n1 /disk
    for file in $(seq 20); do
        dd if=/dev/zero of="/disk/$file" bs=64k count=2 conv=fsync 2>/dev/null
    done
    rm /disk/1*
    umount /disk
}

/usr/bin/modprobe sd_mod
kp_start --memory
set_up_e1000
ip addr flush dev eth0
ip link set eth0 down
nsenter -t "$far" -n nc -ll -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null &
listener=$!
for driver in e1000e 8139cp pcnet32 vmxnet3 virtio_net; do
    life "$driver" use_card
done
kill "$listener" "$far" || true
life e1000 true
for driver in virtio_scsi ahci sym53c8xx; do
    life "$driver" use_disk /dev/sda
done
/usr/bin/modprobe xhci-pci
life usb-storage use_disk /dev/sda
life xhci-pci true
life snd-hda-intel true
/usr/bin/modprobe nvme
eventually test -e /dev/nvme0n1
life xfs use_files xfs
life btrfs use_files btrfs
life nvme use_disk /dev/nvme0n1
