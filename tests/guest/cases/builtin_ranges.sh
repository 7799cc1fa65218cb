# shellcheck shell=dash
# kernels: none
# For the kernel kasan, which has dpNic built in, and modules.builtin.ranges but no vmlinux.
kp_start --driver=dpNic --event=cpu-clock:4000hz
job shares 200
job chain 100
dd if=/dev/zero of=/dev/ttyS0 bs=1k count=4
(until [ -e enough ]; do job shares 20; done) &
until grep -qs dp_share_50 top; do kp_top -n1 dpNic >top; done
touch enough
wait
kp_stop
kp_calls dpNic --format=json -o calls.json -- sh -c 'echo shares 10 >/sys/module/dpNic/parameters/run'
kp_record -q --session-dir=filtered --image=dpNic -- sh -c 'echo shares 50 >/sys/module/dpNic/parameters/run'
