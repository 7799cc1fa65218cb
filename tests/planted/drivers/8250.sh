# shellcheck shell=dash disable=SC2034
# sources: drivers/tty/serial/8250
# objects: 8250_port
# builtin: 8250 8250_base
# qemu: -chardev null,id=second -device isa-serial,chardev=second,index=1
# The second serial port, which takes bytes as fast as they come.
module=8250_base

bring_up() {
    stty -F /dev/ttyS1 115200
}

take_down() {
    :
}

work_default() {
    for_a_while dd if=/dev/zero of=/dev/ttyS1 bs=1k
}

work_lines() {
    for_a_while sh -c 'while printf "%0120d\\n" 0; do usleep 2000; done >/dev/ttyS1'
}

work_open() {
    for_a_while sh -c 'while true </dev/ttyS1; do :; done'
}
