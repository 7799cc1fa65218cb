#!/usr/bin/env bats
load ../guest/guest

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export MAKEFLAGS=-j2 WORK=$BATS_FILE_TMPDIR RESULTS=$BATS_FILE_TMPDIR/results
    make -s -C "$BUILD" dist >/dev/null
    mv "$BUILD"/kprof-*.tar.gz kprof.tar.gz
}

setup() {
    watch_subshells
    cd "$BATS_TEST_TMPDIR" || return
}

# Builds and installs the tree in the current directory, deletes it, and runs the main job.
install_and_run() {
    ./configure --quiet --prefix="$BATS_TEST_TMPDIR/usr"
    make -s install >/dev/null
    cd "$BATS_TEST_TMPDIR" || return
    rm -rf kprof*
    "$SOURCE/tests/guest/record" 6.1 usr/bin "$RESULTS" start_first
    recorded start_first
    PATH=$BATS_TEST_TMPDIR/usr/bin:$PATH known_shares dp_share dpNic.ko
}

@test "make distcheck passes" {
    # Its own bats must be found as a user's is, and not among the parts of this one.
    PATH=${PATH//"$BATS_LIBEXEC:"/} KPROF_SWEEP='' make -s -C "$BUILD" distcheck >log 2>&1 || fail "$(grep -v '^ok' log | tail -n 60)"
    rm "$BUILD"/kprof-*.tar.gz
}

@test "installed from the tarball, the main job runs" {
    tar -xf "$WORK/kprof.tar.gz"
    cd kprof-*
    install_and_run
}

@test "installed from a git clone, the main job runs" {
    git -C "$SOURCE" rev-parse 2>/dev/null || skip "this is no git repository"
    git clone -q "$SOURCE" kprof
    cd kprof
    autoreconf -i 2>/dev/null
    install_and_run
}

@test "the Debian package has no lintian errors, and its hardened service does the main job" {
    tar -xf "$WORK/kprof.tar.gz"
    (cd kprof-* && dpkg-buildpackage -b -uc >../log 2>&1) || fail "$(tail -n 40 log)"
    rm -r kprof-*/
    lintian --fail-on error ./*.changes
    mkdir -p "$RESULTS"
    cp kprof_*.deb "$RESULTS"
    GUEST_QEMU="-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap" \
        "$SOURCE/tests/guest/record" 6.1 "$BUILD" "$RESULTS" service
    recorded service
    has "$(<state) $(<result) $(<functions)" "watcher: bpf" Result=success dp_share_50
    known_shares dp_share dpNic.ko
    zstd -dc "session/images/$(report '.rows[0].build_id' dpNic)/module.ko" | cmp "$RESULTS/drivers/dpNic.ko" -
}
