# shellcheck shell=dash
# modules: e1000
# qemu: -icount shift=1,sleep=off -smp 1
# A part of `requests`. Each line of `rates` is a name, bytes and nanoseconds.
cat >measure <<'END'
now() { sed -n 's/^now at \([0-9]*\) .*/\1/p' /proc/timer_list; }
bytes=$(cat /sys/class/net/eth0/statistics/tx_bytes) start=$(now)
sleep "$2"
echo "$1 $(($(cat /sys/class/net/eth0/statistics/tx_bytes) - bytes)) $(($(now) - start))" >>rates
END

set_up_e1000
# shellcheck disable=SC2154 # set_up_e1000 sets it
nsenter -t "$far" -n nc -l -p 5001 -e dd of=/dev/null bs=64k &
sleep 0.2
nc 10.9.9.2 5001 -e dd if=/dev/zero bs=64k &
sender=$!
sleep 0.5
sh measure alone 1
# A flush comes every four seconds, so that is how long a recording is measured. The load rests while
# the daemon starts and stops, which spares the emulator.
for options in "" --no-waits; do
    kill -STOP "$sender"
    kp_record -q $options -- sh -c "kill -CONT $sender; sh measure ${options:-default} 4; kill -STOP $sender"
done
kill -KILL "$sender"
tear_down_e1000
