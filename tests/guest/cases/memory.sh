# shellcheck shell=dash
# kernels: second
# drivers: leaks burst
# modules: usbcore e1000
# qemu: -machine max-ram-below-4g=1G
# clock: instructions
# Each part leaves a session of its name.
run() {
    echo "$2 $3" >"/sys/module/$1/parameters/run"
}

/usr/bin/modprobe usbcore
kp_start --memory
insmod /drivers/leaks.ko
run leaks all 10
run leaks bounce 200
rmmod leaks
kp_control --save=ways

insmod /drivers/burst.ko
run burst hold 1000
kp_control --save=before
run burst hold 500
kp_control --reset
run burst leak 10
kp_control --save=held
run burst release 1
run burst churn 100000
run burst nest 300
rmmod burst
kp_control --save=released

# The socket is never read, so the skbs that e1000 has received for it outlast the driver.
set_up_e1000
ping -q -A -c 500 10.9.9.2
nc -l -p 5001 -e sleep 100 &
parked=$!
sleep 0.1
# shellcheck disable=SC2154 # set_up_e1000 sets it
nsenter -t "$far" -n timeout 1 nc 10.9.9.1 5001 -e dd if=/dev/zero bs=1k count=50 || true
tear_down_e1000
kp_control --save=e1000
kill "$parked"

insmod /drivers/burst.ko
run burst hold 1000
kp_stop
kp_start --memory
run burst release 1
rmmod burst
