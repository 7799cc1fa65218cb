# shellcheck shell=dash
load_dpnic
kp_start --event=cpu-clock:1khz --ring-size=16M
daemon=$(pidof kprofd)
kill -STOP "$daemon"
cycle 500 'init_us=200 text_us=200' /drivers/lifeA.ko /drivers/lifeB.ko >/dev/null
kill -CONT "$daemon"
kp_dump
job marks 20000
kp_control --mark=afterwards
job shares 200
