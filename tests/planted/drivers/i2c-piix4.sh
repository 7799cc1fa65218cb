# shellcheck shell=dash disable=SC2034
# sources: drivers/i2c/busses/i2c-piix4.c
# objects: i2c-piix4
# modules: i2c-smbus at24
# QEMU's PC has this SMBus, with EEPROMs from the address 0x50 on.
module=i2c-piix4
/usr/bin/modprobe -a i2c-smbus at24

bring_up() {
    adapter=$(dirname "$(grep -l PIIX4 /sys/bus/i2c/devices/*/name)")
    echo 24c02 0x57 >"$adapter/new_device"
    await_file "$(echo "$adapter"/*-0057)/eeprom"
}

take_down() {
    echo 0x57 >"$adapter/delete_device"
}

work_default() {
    for_a_while sh -c "while :; do cat $adapter/*-0057/eeprom; done >/dev/null"
}
