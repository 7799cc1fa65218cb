#!/usr/bin/env bats
# User programs and the kernel, sampled on this machine.
load cli

record() {
    need_sampling
    reuse_kernel_symbols
    kp record -q --event=cpu-clock:4khz "$@" 2>/dev/null
}

@test "a program has its known shares: PIE, fixed, static, forked and with no build id" {
    for flags in -pie -no-pie -static -Wl,--build-id=none; do
        build_spin spin $flags
        record -- ./spin forked 600
        known_shares spin spin
        same "$(kp annotate --format=json spin | jq -r '.rows[0].line')" "$(line_of "$SOURCE/tests/helpers/spin.c" "the hot line")"
    done
    holds "$(share shares --inclusive spin) > 95"
}

@test "a program that was running already, in a shared library" {
    build_spin libspin.so -shared -fPIC
    cc -o app -L. -lspin -Wl,-rpath,"$PWD"
    background ./app shares 600000
    eventually grep -q libspin "/proc/${STARTED[0]}/maps"
    record --duration=0.3
    holds "$(share spin_50 comm:app) > 90"
    same "$(report '.rows[0].image' image:app lib-image:'lib*')" libspin.so
}

@test "kernel functions are named, on one stack with the program" {
    build_spin spin
    record -- ./spin kernel 400
    holds "$(share read_zero --inclusive comm:spin) > 80"
    has "$(kp export --format=folded comm:spin | grep read_zero | head -1)" libc.so ksys_read vfs_read
}

@test "the vdso is a binary like any other" {
    build_spin spin
    record -- ./spin vdso 300
    holds "$(report '.rows[0].samples' '[vdso]' comm:spin) > 20"
    has "$(kp archive -l)" /images/
}

@test "a program that was deleted while it ran keeps its names" {
    build_spin spin
    background ./spin shares 600000
    eventually grep -q "$PWD/spin" "/proc/${STARTED[0]}/maps"
    rm spin
    build_spin spin -DNAME=impostor
    record --duration=0.3
    holds "$(share spin_50 comm:spin) > 90"
}

@test "a program in a container gets its own names, not those of the host's file" {
    need_root
    mkdir place
    build_spin inside
    build_spin place/spin -DNAME=impostor
    record -- unshare -m sh -c 'mount -t tmpfs none place && cp inside place/spin && AFTER_RUN=kp_dump exec place/spin shares 600'
    known_shares spin spin
}

@test "kp_record --pid follows one process to its end" {
    build_spin spin
    need_sampling
    background ./spin shares 600000
    eventually grep -q "$PWD/spin" "/proc/${STARTED[0]}/maps"
    background record --pid="${STARTED[0]}"
    eventually kp dump
    let_run "${STARTED[0]}" 50
    kill "${STARTED[0]}"
    wait "${STARTED[1]}"
    same "$(report '[.rows[].comm] | unique[]' --by=task)" spin
    refused 1 "no process" -- kp record --pid=99999999
}

@test "without root, kp_record profiles the user's own command into ./kprof_data" {
    need_root
    setpriv --reuid=nobody perf stat -e cpu-clock:u true &>/dev/null || skip "users may not sample here"
    make_public_place
    build_spin "$PUBLIC/spin"
    as_nobody kp_record --event=cycles:4khz -- spin forked 600
    has "$(as_nobody kp_report -l)" spin_50
    DIR=$PUBLIC/home/kprof_data known_shares spin spin
}

@test "libkprof profiles only the work between resume and pause, and is harmless with no daemon" {
    need_sampling
    make -s -C "$BUILD" install-{libLTLIBRARIES,includeHEADERS,pkgconfigDATA} prefix="$PWD/usr" >/dev/null
    read -ra flags < <(PKG_CONFIG_PATH=usr/lib/pkgconfig pkg-config --define-variable=prefix="$PWD/usr" --cflags --libs kprof)
    cc -O1 -o steered "$SOURCE/tests/helpers/steered.c" "${flags[@]}" -Wl,-rpath,"$PWD/usr/lib"
    export KPROF_SESSION_DIR=$DIR
    same "$(./steered | grep -c 'No such process')" 5
    [[ ! -e $DIR ]]
    kp start --paused
    same "$(./steered)" $'resume: done\nmark: done\nsnapshot: Input/output error\npause: done\ndump: done\nempty mark: Invalid argument'
    holds "$(samples wanted --since='from the program' steered) > 100"
    same "$(samples unwanted steered)" 0
}

@test "a program that got away once is kept the next time" {
    need_sampling
    build_spin original
    kp start --event=cpu-clock:4khz
    freeze "$(kp status | sed -n 's/^pid: //p' | tee pid)"
    cp original spin && ./spin shares 20 && rm spin
    kill -CONT "$(<pid)"
    kp dump
    kp control --pause
    cp original spin
    background ./spin shares 600000
    eventually grep -q "$PWD/spin" "/proc/${STARTED[0]}/maps"
    rm spin
    kp control --resume
    let_run "${STARTED[0]}" 200
    kp stop
    holds "$(share spin_50 comm:spin) > 80"
}

@test "a JIT's code has the name that its map gave it at the time, also in a container" {
    need_root
    cc -O1 -fno-stack-protector -o jit "$SOURCE/tests/helpers/jit.c"
    AFTER_RUN=kp_dump record -- ./jit - 'Lfirst; <run>' second
    for name in '(code in no file)' 'Lfirst; <run>' second; do
        holds "$(samples "$name" '[anon]' comm:jit) > 400"
    done
    # shellcheck disable=SC2016 # for the inner shell
    AFTER_RUN='cat done' record -- sh -c 'mkfifo done
        unshare -pf --mount-proc sh -c "mount -t tmpfs none /tmp && exec ./jit inside" &
        exec 4>done; kp_dump; exec 4>&-; wait $!'
    holds "$(samples inside '[anon]' comm:jit) > 400"
}

@test "recording works from inside each type of namespace" {
    need_root
    build_spin spin
    local flags
    for flags in '--time --monotonic=100000 --fork' '--map-root-user' '--mount --ipc --uts --net --cgroup'; do
        # shellcheck disable=SC2086 # several flags
        unshare $flags true || continue
        # shellcheck disable=SC2086
        unshare $flags kp_record --session-dir="$DIR" -q --event=cpu-clock:4khz -- ./spin shares 100
        holds "$(samples spin_50 spin) > 100"
    done
    refused 1 "user namespace" "outside the container" -- unshare --map-root-user kp_start --session-dir="$DIR"
}
