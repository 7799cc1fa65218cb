#!/usr/bin/env bats
# Each folder of tests/formats holds a session as a release wrote it. Never rewrite one.
load cli

# opens_whole VERSION: it has the names and figures that its release printed.
opens_whole() {
    local frozen=$SOURCE/tests/formats/$1
    cp -r "$frozen/session" "$DIR"
    kp doctor --verify
    "$SOURCE/tests/formats/compare.py" "$frozen" --session-dir="$DIR"
    "$SOURCE/tests/formats/compare.py" "$frozen" --session-dir=nowhere "archive:$frozen/session.kpa"
}

@test "format 1 opens whole, as a directory and as an archive" {
    opens_whole 1
}

@test "format 2 opens whole, as a directory and as an archive" {
    opens_whole 2
}

@test "so do its slow calls and flows" {
    opens_whole 2-slow-calls
}

@test "format 3 opens whole, as a directory and as an archive" {
    opens_whole 3
}

@test "its rollup stands in for the files that it sums" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/3/session" "$DIR"
    rm "$DIR"/samples/current/modules/dpNic-??????????????????.kps "$DIR/samples/current/other/handlers.kps"
    "$SOURCE/tests/formats/compare.py" "$SOURCE/tests/formats/3" --session-dir="$DIR"
}

@test "a figure or a name that differs from the frozen one is noticed" {
    cp -r --no-preserve=mode "$SOURCE"/tests/formats/[12] .
    sed -i 's/39.2us/39.3us/; s/^40 /41 /' 1/expected/{calls,functions}
    sed -i 's/mutex/rwsem/' 2/expected/waits
    run -1 "$SOURCE/tests/formats/compare.py" 1 --session-dir=1/session
    has "$output" "calls.rows lacks" "functions.rows lacks"
    run -1 "$SOURCE/tests/formats/compare.py" 2 --session-dir=2/session
    has "$output" "waits.rows lacks"
}

@test "a session in format 1 is merged and trimmed when --max-size asks for it, and not before" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/1/session" "$DIR"
    chmod -R go-w "$DIR"
    printf 'kernel f\nlimit 4000\nsample 1 f\nwait 1000\n' | replay "$DIR" 1800000100
    same "$(report '"\(.events[0].samples) \(.counters.expired)"')" "1001 0"
    # The manifest and its copy take 1,000 bytes of this.
    printf 'kernel f\nlimit 2100\nsample 1 f\nwait 1000\n' | replay "$DIR" 1800000200
    # The newest result of kp_calls stays whatever its size, and here it is four times its share.
    holds "$(session_size ! -name '*.kpc') <= 2100"
    holds "$(report .counters.expired) > 0 && $(report '.events[0].samples') > 2"
    same "$(report '.events[0].samples + .counters.expired')" 1002
    books_balance
}

@test "a session in format 1 can be added to" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/1/session" "$DIR"
    chmod -R go-w "$DIR"
    replay_sample 1800000100
    same "$(samples dp_xmit dpNic)" 600
    for file in "$SOURCE"/tests/formats/1/session/samples/current/{journal,*/*}; do
        cmp "$file" "$DIR/${file#*/formats/1/session/}"
    done
    kp doctor --verify
}

@test "a session in format 2 can be added to, and is in format 3 from then on" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/2/session" "$DIR"
    chmod -R go-w "$DIR"
    local before
    before=$(report '.events[0].samples')
    printf 'kernel f\nsample 7 f\nwait 1000\n' | replay "$DIR" 1800001000
    same "$(report '.events[0].samples')" $((before + 7))
    same "$(od -An -tu4 -j8 -N4 "$DIR/samples/current/manifest" | tr -d ' ')" 3
    books_balance
    kp doctor --verify
}

@test "a newer format is refused clearly, and left as it is" {
    replay_sample
    /usr/bin/python3 - "$DIR/samples/current/manifest" <<'END'
import struct, sys, zlib
with open(sys.argv[1], "r+b") as file:
    header = file.read(8) + struct.pack("<III", 4, 0, 0)
    file.seek(0)
    file.write(header + struct.pack("<I", zlib.crc32(header)))
END
    cp -r "$DIR" before
    refused 1 "newer kprof (format 4" upgrade -- kp report
    refused 1 "newer kprof" -- replay_sample
    diff -r before "$DIR"
}
