# shellcheck shell=dash
# The session is on a disk. What this learns goes straight to the host, as it never returns.
mount_disk
load_dpnic
kp_start --session-dir=/disk/kprof --event=cpu-clock:2khz
job shares 150
kp_dump --session-dir=/disk/kprof
kp_report --session-dir=/disk/kprof --format=json -l dpNic >/out/confirmed.json
job chain 700
date +%s >/out/panic-time
echo c >/proc/sysrq-trigger
