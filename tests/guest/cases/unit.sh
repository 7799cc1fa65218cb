# shellcheck shell=dash
# kernels: 5.10 6.12?
# clock: instructions
# drivers: dpSlow
# programs: systemd setpriv data/kprof.service
# Records the same jobs three times: with kp_start, under the installed unit, and with no right to
# read the kernel's code. systemd runs as root's own manager, which applies the same sandbox. As the
# system's it would have to be process 1, and in a PID namespace kprofd does without BPF.
record() {
    insmod /drivers/dpSlow.ko
    for job in mutex locked inline allocate; do
        echo "$job 10" >/sys/module/dpSlow/parameters/run
    done
    kp_status >"$1.status"
    kp_stop
    rmmod dpSlow
    mv /var/lib/kprof "$1"
}

printf 'waits\nmemory\n' >/etc/kprof.conf
kp_start
record plain

units=/etc/systemd/user
program=$(sed -n 's/^ExecStart=//p' /kprof/kprof.service)
mkdir -p $units /run/systemd/system /var/lib "${program%/*}"
ln -s /kprof/kprofd "$program"
cp /kprof/kprof.service $units
echo '[Unit]' >$units/basic.target
echo root:x:0:0::/root:/bin/sh >/etc/passwd
printf 'root:x:0:\nkprof:x:99:\n' >/etc/group
mount -t cgroup2 cgroup2 /sys/fs/cgroup
XDG_RUNTIME_DIR=/run XDG_CONFIG_HOME=/var/lib XDG_STATE_HOME=/var/lib SYSTEMD_LOG_TARGET=console \
    systemd --user --unit=kprof.service &
manager=$!
for _ in $(seq 60); do
    ! kp_dump 2>/dev/null || break
    sleep 1
done
cp "/proc/$(pidof kprofd)/status" sandbox
record service
kill -KILL $manager
rm -r /etc/passwd /etc/group /run/kprof

/kprof/setpriv --bounding-set=-sys_rawio kp_start
record blind
rm /etc/kprof.conf
