# shellcheck shell=dash
# kernels: second rt newest
# modules: e1000 nvme
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
kp_start --waits
load_real_handlers
kp_stop
