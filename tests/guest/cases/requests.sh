# shellcheck shell=dash
# kernels: 5.10? 6.1 6.12? rt? newest
# clock: instructions
# drivers: requests
use_all() {
    for job in i2c spi own runtime; do
        echo "$job 20" >/sys/module/requests/parameters/run
    done
}

kp_start --waits
insmod /drivers/requests.ko
use_all
echo 0 >/sys/power/pm_async
echo devices >/sys/power/pm_test
if echo freeze >/sys/power/state; then exit 1; fi
echo none >/sys/power/pm_test
kp_control --save=with-bpf
kp_stop
kp_start --waits --no-bpf
use_all
