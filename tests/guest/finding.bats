#!/usr/bin/env bats
# The driver of load_first was never seen on disk, so its lines depend on the search alone.
load guest

setup() {
    watch_subshells
    recorded load_first
    cd "$BATS_TEST_TMPDIR" || return
    HOT=$(line_of "$SOURCE/tests/drivers/dpNic_main.c" "/* the hot line */")
    ID=$(report '.rows[0].build_id' dpNic)
    RELEASE=$(report .kernel)
}

teardown() {
    [[ -z ${SERVER:-} ]] || kill "$SERVER"
    no_hidden_failures
}

finds_lines() {
    same "$(report '.rows[0].line' --by=line "$@")" "$HOT"
}

@test "with no file, the report says how to get lines" {
    has "$(kp report --by=line dpNic 2>&1)" "no location information" "name it, or its directory with -p"
}

@test "a path, the current directory and -p lead to the file, past a decoy" {
    mkdir -p tree/a tree/b/deep
    cp "$DRIVERS/slower/dpNic.ko" tree/a
    cp "$DRIVERS/dpNic.ko" tree/b/deep
    finds_lines tree/b/deep/dpNic.ko
    finds_lines dpNic -p tree
    (cd tree/b/deep && finds_lines dpNic)
    (cd tree/a && has "$(kp report --by=line dpNic 2>&1)" "no location information")
}

@test "xz, zstd and gzip files are read" {
    for packer in xz zstd gzip; do
        mkdir $packer
        $packer -c "$DRIVERS/dpNic.ko" >"$packer/dpNic.ko.$(sed 's/zstd/zst/; s/gzip/gz/' <<<$packer)"
        finds_lines dpNic -p $packer
    done
}

@test "--root leads to installed modules, and to debug files by path and by build id" {
    mkdir -p "one/lib/modules/$RELEASE/extra" "two/usr/lib/debug/.build-id/${ID:0:2}"
    echo extra/dpNic.ko: >"one/lib/modules/$RELEASE/modules.dep"
    objcopy --strip-debug "$DRIVERS/dpNic.ko" "one/lib/modules/$RELEASE/extra/dpNic.ko"
    has "$(kp report --by=line dpNic --root=one 2>&1)" KCFLAGS=-g
    has "$(kp annotate -sa dpNic --root=one 2>&1)" KCFLAGS=-g "<dp_share_50>" jne
    install -D "$DRIVERS/dpNic.ko" "one/usr/lib/debug/lib/modules/$RELEASE/extra/dpNic.ko"
    finds_lines dpNic --root=one
    rm -r one/lib
    finds_lines dpNic --root=one
    objcopy --only-keep-debug "$DRIVERS/dpNic.ko" "two/usr/lib/debug/.build-id/${ID:0:2}/${ID:2}.debug"
    finds_lines dpNic --root=two
}

@test "a debug link is followed" {
    mkdir out
    objcopy --only-keep-debug "$DRIVERS/dpNic.ko" out/symbols
    objcopy --strip-debug --add-gnu-debuglink=out/symbols "$DRIVERS/dpNic.ko" out/dpNic.ko
    finds_lines out/dpNic.ko
}

@test "debuginfod is asked for the sampled build alone" {
    install -D "$DRIVERS/dpNic.ko" "served/buildid/$ID/debuginfo"
    python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >server 2>requests 3>&- &
    SERVER=$!
    eventually grep -q port server
    DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K\d+' server) DEBUGINFOD_CACHE_PATH=$PWD/cache \
        no_proxy=127.0.0.1 finds_lines dpNic
    same "$(grep -oP 'buildid/\K\w+' requests | sort -u)" "$ID"
}
