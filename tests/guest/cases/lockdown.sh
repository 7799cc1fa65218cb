# shellcheck shell=dash
# This cannot be undone, so it is a boot's last case.
load_dpnic
echo confidentiality >/sys/kernel/security/lockdown
kp_doctor >machine || true
kp_start --event=cpu-clock:4khz 2>start || echo refused >>start
job shares 200
