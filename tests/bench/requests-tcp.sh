# shellcheck shell=dash disable=SC2154 # start_tcp sets $sender
# modules: e1000
# qemu: -icount shift=1,sleep=off -smp 1
# A part of `requests`. Each line of `rates` is a name, bytes and nanoseconds.
set_up_e1000
start_tcp
measure_rate alone 1
# The load rests while the daemon starts and stops, which spares the emulator.
for options in "" --no-waits; do
    kill -STOP "$sender"
    kp_record -q $options -- sh -c \
        ". /case-library; kill -CONT $sender; measure_rate ${options:-default} 4; kill -STOP $sender"
done
kill -KILL "$sender"
tear_down_e1000
