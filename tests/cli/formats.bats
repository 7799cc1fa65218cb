#!/usr/bin/env bats
# Each folder of tests/formats holds a session as a release wrote it. Never rewrite one.
load cli

# known_keys FILE: of the JSON on stdin, the keys that FILE has. Releases may add others.
known_keys() {
    jq --slurpfile old "$1" 'def like($old):
        if type == "object" then with_entries(.key as $key | select($old | has($key)) | .value |= like($old[$key]))
        elif type == "array" then [range(length) as $i | .[$i] | like($old[$i] // .)]
        else . end; like($old[0])'
}

# Each line of `views` is a file of expected/ and the command that printed it.
check_views() {
    local name command expected
    while read -r name command; do
        expected=$1/expected/$name
        # shellcheck disable=SC2086 # several words
        kp $command "${@:2}" >printed 2>/dev/null
        if [[ $command == *json* ]]; then
            diff -u <(jq . "$expected") <(known_keys "$expected" <printed)
        else
            diff -u "$expected" printed
        fi
    done <"$1/views"
}

@test "format 1 opens whole, as a directory and as an archive" {
    cp -r "$SOURCE/tests/formats/1/session" "$DIR"
    kp doctor --verify
    check_views "$SOURCE/tests/formats/1"
    DIR=nowhere check_views "$SOURCE/tests/formats/1" "archive:$SOURCE/tests/formats/1/session.kpa"
}

@test "format 2 opens whole, as a directory and as an archive" {
    cp -r "$SOURCE/tests/formats/2/session" "$DIR"
    kp doctor --verify
    check_views "$SOURCE/tests/formats/2"
    DIR=nowhere check_views "$SOURCE/tests/formats/2" "archive:$SOURCE/tests/formats/2/session.kpa"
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
