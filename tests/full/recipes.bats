#!/usr/bin/env bats
# The recipes of doc/boards.md, run as they stand there, and a riscv64 board.
load ../guest/guest

setup() {
    watch_subshells
    cd "$BATS_TEST_TMPDIR" || return
    KERNEL=$(. "$SOURCE/tests/guest/kernels.bash" && default_kernel)
    RESULTS=$PWD/results
}

@test "the CI job fails a branch that is slower on the board, and names the function" {
    "$SOURCE/tests/guest/record" "$KERNEL" "$BUILD" "$RESULTS" ci_job
    recorded ci_job
    same "$(<job-status)" 1
    has "$(head -n 1 verdict.md)" fail: 'dp\_share\_30'
}

@test "the recorder for riscv64 is one static file of at most 2 MB, and records a board's samples, calls and waits" {
    "$SOURCE/recorder/cross-build" riscv64 "$BUILD/riscv64"
    holds "$(stat -c %s "$BUILD/riscv64/recorders/kprof-recorder-riscv64") <= 2000000"
    has "$(readelf -h "$BUILD/riscv64/recorder/whole")" RISC-V
    lacks "$(readelf -lS "$BUILD"/riscv64/recorder/{whole,unpack})" INTERP DYNAMIC .symtab
    "$SOURCE/tests/guest/record" riscv64 "$BUILD/riscv64" "$RESULTS" desktop_e1000
    recorded desktop_e1000
    has "$(kp report --inclusive e1000)" e1000_clean
    holds "$(jq '.rows[] | select(.symbol == "e1000_xmit_frame").calls' calls.json) >= 20"
    export DIR=$PWD/waits
    has "$(kp report --waits --tree)" pipe_read
    same "$(<after)" "$(<before)"
}

@test "under virtme-ng, one command boots a kernel and gives a driver's summary" {
    local home
    home=$("$SOURCE/tests/guest/fetch" "$KERNEL")
    # Debian has it from 13 on, and it is all Python.
    (. "$SOURCE/recorder/debian.bash" && SUITE=trixie ARCH=amd64 home=$PWD/vng && use_private_lists && unpack "$home" virtme-ng)
    export PYTHONPATH=$PWD/vng/usr/lib/python3/dist-packages
    "$SOURCE/tests/guest/build-drivers" "$KERNEL" drivers
    cat >./test <<'END'
#!/bin/sh -e
insmod drivers/dpCore.ko
insmod drivers/dpNic.ko
echo shares 200 >/sys/module/dpNic/parameters/run
END
    chmod +x test
    # It emulates in software, as the other guests do.
    echo 'vng() { command vng --disable-kvm --qemu-opts="-accel tcg,thread=single" "$@"; }' >recipe
    sed -n '/^## Under virtme-ng/,/^## /s/^    //p' "$SOURCE/doc/boards.md" >>recipe
    output=$(PATH=$PWD/vng/usr/bin:$PATH KERNEL=$(realpath "$home/vmlinuz") DRIVER=dpNic sh -e recipe </dev/null 2>&1)
    has "$output" dp_share_50 dpNic_main.c:
    lacks "$output" "cannot read"
}
