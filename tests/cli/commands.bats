#!/usr/bin/env bats
# The commands that the readers suggest work when they are pasted, in any folder.
load cli
load replayed

# A driver that runs, calls the kernel, sleeps and keeps interrupts off, and one that only calls.
record_troubles() {
    {
        echo kernel kthread memcpy schedule msleep  _raw_spin_unlock_irqrestore
        echo load dpNic 1 0 dp_xmit dp_reset
        echo load dpCore 2 1 dp_copy
        echo task 100 sender
        for _ in {1..10}; do
            echo sample 300 dp_xmit kthread
            echo sample 200 memcpy dp_copy kthread
            echo irqs-off 5 20 _raw_spin_unlock_irqrestore dp_reset kthread
            echo wait 1000
            echo waited 200000 uninterruptible schedule msleep dp_reset kthread
        done
    } | replay "$DIR"
}

# collect COMMAND ARGUMENT...: adds the readers that its output suggests to the file `suggested`. A
# command ends its line.
collect() {
    { "$@" 2>&1 || true; } >said
    grep -oE 'kp_(report|annotate|doctor|export|diff) .*' said >>suggested || fail "$* suggests nothing:" "$(<said)"
}

# paste_elsewhere COMMAND: in another folder, where the usual session directory is another one too.
paste_elsewhere() {
    mkdir -p elsewhere
    env -C elsewhere KPROF_SESSION_DIR=kprof_data bash -c "$1"
}

# The recording there has none of the samples, and the folder has none of the files.
run_elsewhere() {
    local command
    mkdir elsewhere
    printf 'kernel other\nsample 1 other\nwait 1000\n' | replay elsewhere/kprof_data 1900000000
    while read -r command; do
        paste_elsewhere "$command" >shown 2>&1 || fail "$command:" "$(<shown)" || return
        lacks "$(<shown)" other "kprof_data"
    done < <(sort -u suggested)
}

# collect_all WORD...: from a session that these words name.
collect_all() {
    collect kp_report "$@" --summary dpNic
    collect kp_report "$@" --summary --since='2027-01-15 08:00:02Z' comm:sender
    collect kp_report "$@" dpNic
    collect kp_report "$@" dpCore
    collect kp_report "$@" comm:nobody
    collect kp_report "$@" --since=@1900000000
    collect kp_report "$@" -l --threshold=99
    collect kp_report "$@" -g graph,0.5,caller
}

@test "from a session directory with a relative name that a shell must have quoted" {
    DIR="it's a \$dir,1"
    record_troubles
    kp control --save='first try'
    collect_all --session-dir="$DIR" 'session:first try'
    has "$(<suggested)" --irqs-off --inclusive --by=time --by=task -lg --tree --waits
    run_elsewhere
}

@test "from an archive with a relative name" {
    record_troubles
    kp archive -o 'lab, day 1.kpa'
    rm -r "$DIR"
    collect_all 'lab, day 1.kpa'
    run_elsewhere
}

@test "from the directory that KPROF_SESSION_DIR names" {
    DIR=named
    record_troubles
    KPROF_SESSION_DIR=named collect_all
    run_elsewhere
}

@test "a suggested command keeps the time, and the places to look for binaries" {
    record_troubles
    mkdir builds root
    touch dpNic.ko
    TZ=UTC collect kp report dpCore --until=08:00:05 -p builds --root=root
    has "$(<suggested)" "'until:2027-01-15 08:00:05.000 +0000'" "--image-path=$PWD " "--image-path=$PWD/builds" "--root=$PWD/root"
    TZ=EST5 run_elsewhere
    has "$(<shown)" "Duration: 5.000 s"
}

@test "the repair that a report or --verify suggests mends the session that is damaged" {
    record_troubles
    kp control --save=hurt
    for reader in kp_report "kp_doctor --verify"; do
        rm -f "$DIR/samples/hurt/manifest" suggested
        # shellcheck disable=SC2086 # a command and its option
        collect $reader --session-dir="$DIR" session:hurt
        paste_elsewhere "$(grep -m1 -e --repair suggested)"
        kp doctor --verify session:hurt
    done
}
