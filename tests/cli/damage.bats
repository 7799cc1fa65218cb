#!/usr/bin/env bats
# What users see of a damaged session. tests/unit/damage_test.c sweeps over every byte.
load cli

# flip FILE: inverts its middle byte.
flip() {
    /usr/bin/python3 -c 'import sys; b = bytearray(open(sys.argv[1], "rb").read()); b[len(b) // 2] ^= 255; open(sys.argv[1], "wb").write(b)' "$1"
}

@test "a lost manifest costs no sample, before or after the next recording" {
    replay_sample
    rm "$DIR/samples/current/manifest"
    has "$(kp report)" "1000 selected" "manifest: No such file" "rebuilt from its copy" --repair
    replay_sample 1800000100
    same "$(report '"\(.events[0].samples) \(.duration_ns / 1e9)"')" "2000 6"
    books_balance
}

@test "format 1's manifest, which has no copy, is rebuilt from the blocks" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/1/session" "$DIR"
    chmod -R go-w "$DIR"
    flip "$DIR/samples/current/manifest"
    cp "$DIR/samples/current/manifest" damaged
    has "$(kp report)" "rebuilt from the other files" "counts of samples that were lost or dropped are unknown"
    same "$(kp export --format=folded | sort)" "$(sort "$SOURCE/tests/formats/1/expected/folded")"
    run -1 kp doctor --verify
    run -0 kp doctor --repair
    has "$output" "mended  damage" "1000 are in the files"
    cmp damaged "$DIR/samples/current/damaged/manifest"
}

@test "session:* goes past a session that is damaged, and past one that it cannot read" {
    replay_sample
    kp control --save=hurt
    replay_sample 1800000100
    flip "$DIR/samples/hurt/manifest"
    mkdir "$DIR/samples/newer"
    /usr/bin/python3 -c 'import struct, sys, zlib; h = b"KPROFM\r\n" + struct.pack("<III", 99, 0, 0); sys.stdout.buffer.write(h + struct.pack("<I", zlib.crc32(h)))' \
        >"$DIR/samples/newer/manifest"
    has "$(kp report 'session:*' 2>&1)" "2000 selected" "session 'hurt': manifest: damaged" "a session is left out" "format 99"
}

@test "--repair keeps the sound blocks, and reports go on saying what was lost" {
    replay_sample
    file=$(echo "$DIR"/samples/current/modules/dpNic-*)
    truncate -s -5 "$file"
    cp "$file" damaged
    run -0 kp doctor --repair
    has "$output" "which costs 300 samples" "700 are in the files, 300 were lost to damage"
    has "$(kp report)" "700 selected" "damaged files have cost 300 samples"
    cmp damaged "$DIR/samples/current/damaged/${file##*/}"
    kp doctor --verify
}

@test "a driver that lost all its samples to damage is not called idle after --repair" {
    replay_sample
    truncate -s 10 "$DIR"/samples/current/modules/dpNic-*
    kp doctor --repair
    refused 1 "has lost some to damage" -- kp report -l dpNic
}

@test "--repair leaves a session alone while the daemon has it" {
    replay_sample
    refused 1 "first run kp_stop --session-dir=$DIR" -- flock "$DIR/lock" kp_doctor --session-dir="$DIR" --repair
}

# An archive is the simplest way to have a module and its source kept.
keep_module() {
    echo 'int dp_xmit(int x) { for (int i = 0; i < x; i++) x ^= i * 3; return x; }' >dpNic.c
    cc -g -c dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
    printf 'kernel f\nload dpNic dpNic.ko 0 dp_xmit\nsample 9 dp_xmit\nwait 1000\n' | replay recorded
    kp_archive --session-dir=recorded --sources -o "$DIR" dpNic.ko
    chmod go-w "$DIR"
    mkdir .hidden
    mv dpNic.{ko,c} .hidden
    KEPT=$(echo "$DIR"/images/*/module.ko)
    kp doctor --verify
}

@test "a kept binary that is cut, changed or gone is not used, and --repair copies it again" {
    keep_module
    for harm in "truncate -s -100" flip rm; do
        $harm "$KEPT"
        run -0 kp report -lg dpNic
        has "$output" "module.ko is" --repair dp_xmit
        lacks "$output" dpNic.c:1
        run -1 kp doctor --verify
        has "$output" "PROBLEM damage" module.ko
        has "$(kp doctor --repair -p .hidden)" "copied again from"
        zstd -dc "$KEPT" | cmp - .hidden/dpNic.ko
    done
    has "$(kp report -lg dpNic)" dpNic.c:1
}

@test "--verify finds a cut binary that has no checksum, and a changed source" {
    keep_module
    rm "${KEPT%/*}/.module.ko.sum"
    truncate -s -100 "$KEPT"
    flip "${KEPT%/*}"/sources/*
    run -1 kp doctor --verify
    has "$output" "module.ko is damaged (it is cut short" "/sources/" "wrong checksum"
}

@test "with few descriptors, a command gives its whole answer or names the limit" {
    replay_sample
    for command in "report -c" "doctor --verify"; do
        # shellcheck disable=SC2086 # several words
        kp $command >right
        failures=0
        for limit in 5 6 7 8 9 12; do
            status=0
            # shellcheck disable=SC2086
            (exec 3>&- 4>&- && ulimit -n $limit && exec kp_$command --session-dir="$DIR") >out 2>said || status=$?
            [[ $status == 0 ]] && cmp -s out right && continue
            has "$(cat out said)" "Too many open files"
            failures=$((failures + 1))
        done
        holds "$failures > 0 && $failures < 6"
    done
}

@test "a repair does not claim to have saved a file that is gone" {
    replay_sample
    rm "$DIR"/samples/current/modules/dpNic-*.kps
    run -0 kp doctor --repair
    has "$output" "none of it could be saved" "were lost to damage"
    lacks "$output" "the rest of it"
}
