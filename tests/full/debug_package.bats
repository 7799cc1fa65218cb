#!/usr/bin/env bats
# With the vmlinux and the modules of Debian's debug package.
load ../guest/guest

setup_file() {
    ROOT=$("$SOURCE/tests/guest/fetch" 6.1 debug)/debug
    export ROOT RESULTS=$BUILD/guest/debug
    mkdir -p "$RESULTS"
    strip -o "$RESULTS/stripped" "$ROOT"/usr/lib/debug/boot/vmlinux-*
    "$SOURCE/tests/guest/record" 6.1 "$BUILD" "$RESULTS" vmlinux e1000
}

@test "the main job, word for word, with the real vmlinux under KASLR" {
    recorded vmlinux
    lacks "$(<log)" warning
    lacks "$(<text-start)" ffffffff81000000
    has "$(<summary)" dpNic vmlinux
    has "$(<functions)" dp_share_50
    known_shares dp_share dpNic.ko
    same "$(kp report -l --root="$ROOT" vmlinux)" "$(kp report -l vmlinux)"
    has "$(kp annotate -sa -i memchr_inv --root="$ROOT" vmlinux 2>&1)" "<memchr_inv>" string.c: cmp
}

@test "a vmlinuz, a stripped image and the stub System.map get warnings, and the real map none" {
    recorded vmlinux
    has "$(<stubs)" "no ELF vmlinux" "does not fit" "is stripped"
    same "$(<real-map)" ""
}

@test "e1000's lines agree with llvm-addr2line" {
    recorded e1000
    lines_agree "$(find "$ROOT" -name e1000.ko)" e1000 --root="$ROOT"
    has "$(report '.rows[0].line' --by=line e1000 --root="$ROOT")" e1000_main.c:
}

@test "no sample of e1000 shows twice in its assembly" {
    recorded e1000
    same "$(kp annotate -a -t 0 e1000 --root="$ROOT" | awk '/^ *[0-9]+ +[0-9.e-]+ :/ { sum += $1 } END { print sum }')" \
        "$(report '.events[0].samples' e1000)"
}
