# shellcheck shell=dash
# kernels: second
# prepare: slower
# clock: instructions
# kp_diff --run with two builds, each of which its command loads.
insmod /drivers/dpCore.ko
cat >try <<'END'
[ ! -d /sys/module/dpNic ] || rmmod dpNic
insmod "$1/dpNic.ko"
echo shares 60 >/sys/module/dpNic/parameters/run
END
kp_diff --run='sh try /drivers' --run='sh try /drivers/slower' --record=--event=cpu-clock:10khz --format=json dpNic >turns.json
