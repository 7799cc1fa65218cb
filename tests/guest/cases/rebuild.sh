# shellcheck shell=dash
# Edit, rebuild and reload, with one path for both builds.
kp_start --event=cpu-clock:2khz
insmod /drivers/dpCore.ko
for build in /drivers /drivers/slower; do
    cp "$build/dpNic.ko" /tmp/dpNic.ko
    insmod /tmp/dpNic.ko
    kp_control --mark="$(basename "$build")"
    job paced 750
    rmmod dpNic
done
