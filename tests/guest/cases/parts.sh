# shellcheck shell=dash
# kernels: x86
# drivers: many no_text
# programs: tests/helpers/bpf_spin
# clock: instructions
# Each function spins only once. On the real clock, a busy host can hold up the timer for all that time.
kp_start --event=cpu-clock:2khz
insmod /drivers/lifeA.ko setter_us=200000 init_us=200000 text_us=200000 cold_us=200000 split_us=200000 exit_us=200000
rmmod lifeA
kp_control --mark=rejected
if insmod /drivers/lifeA.ko setter_us=nonsense; then exit 1; fi
kp_control --mark=failing
if insmod /drivers/lifeB.ko init_us=200000 fail=1; then exit 1; fi
insmod /drivers/no_text.ko
rmmod no_text
insmod /drivers/many.ko
rmmod many
kp_control --mark=bpf
bpf_spin
