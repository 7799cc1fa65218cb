# shellcheck shell=dash
# kernels: second
# drivers: handlers
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
# overflow NAME OPTION...: 200 interrupts of 50 lengths, while the daemon takes nothing away.
overflow() {
    name=$1
    shift
    kp_start --ring-size=4K "$@"
    kill -STOP "$(pidof kprofd)"
    length=10
    for _ in $(seq 50); do
        run_handler interrupt 4 $length
        length=$((length * 8 / 7 + 1))
    done
    kill -CONT "$(pidof kprofd)"
    kp_dump
    # perf tells of a loss with the next record.
    run_handler work 1 1
    kp_control --save="$name"
    kp_stop
}

insmod /drivers/handlers.ko
overflow table
overflow ring --no-bpf
