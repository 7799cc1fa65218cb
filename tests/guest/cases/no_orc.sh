# shellcheck shell=dash
# kernels: x86
# prepare: no_orc
kp_start --event=cpu-clock:2khz
insmod /drivers/no_orc/lifeA.ko text_us=200000
rmmod lifeA
