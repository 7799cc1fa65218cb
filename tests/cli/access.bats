#!/usr/bin/env bats
# Nobody is let in.
load cli
load replayed

# Runs a command where the group kprof exists, with the number 4242.
with_group() {
    { grep -v '^kprof:' /etc/group && echo kprof:x:4242:; } >group
    unshare -m sh -c 'mount --bind group /etc/group && exec "$@"' sh "$@"
}

as_member() {
    setpriv --reuid=nobody --regid=nogroup --groups=4242 "$PUBLIC/kp_$1" --session-dir="$DIR" "${@:2}"
}

@test "files are for their owner alone, whatever the umask, and so is the daemon" {
    use_replayed_machine
    need_root
    ! getent group kprof || skip "this machine has a kprof group"
    make_public_place
    DIR=$PUBLIC/session
    (umask 0 && kp start)
    same "$(find "$DIR" -perm /077)" ""
    refused 1 sudo -- as_nobody kp_report --session-dir="$DIR"
    refused 1 sudo -- as_nobody kp_stop --session-dir="$DIR"
    # Even with the socket opened up, the daemon checks who is asking.
    chmod 666 "/run/kprof/$(printf %x-%x "$(stat -c %d "$DIR")" "$(stat -c %i "$DIR")")"
    refused 1 "another user's" -- as_nobody kp_status --session-dir="$DIR"
}

@test "the kprof group can read, dump and mark, but not stop or reset" {
    use_replayed_machine
    need_root
    make_public_place
    DIR=$PUBLIC/session
    with_group kp_start --session-dir="$DIR"
    sleep 0.1
    same "$(find "$DIR" -perm /027 -o ! -group 4242)" ""
    as_member dump
    as_member control --mark=mine
    has "$(as_member report -l)" "symbol name"
    refused 1 "only the daemon's owner" -- as_member stop
    refused 1 "only the daemon's owner" -- as_member control --reset
    refused 1 "kprof group" -- as_nobody kp_report --session-dir="$DIR"
}

@test "a directory that others can write to is refused" {
    use_replayed_machine
    for mode in 775 757 1777; do
        install -d -m $mode "$DIR"
        refused 1 "chmod go-w" -- kp start
    done
}

@test "no link in the session directory is followed" {
    use_replayed_machine
    mkdir outside
    kp record -q --duration=50ms
    for name in lock kprofd.log samples samples/current samples/current/{kernel,journal,.manifest.new} images; do
        rm -rf "$DIR"
        mkdir -p "$DIR/$(dirname "$name")"
        chmod -R go-w "$DIR"
        ln -s "$PWD/outside$([[ $name != *[.k] && $name != *log && $name != *journal && $name != *new ]] || echo /file)" "$DIR/$name"
        kp record -q --append --duration=50ms 2>/dev/null || true
        same "$name: $(ls -A outside)" "$name: "
    done
}

@test "the daemon keeps only the capabilities that it needs" {
    use_replayed_machine
    kp start
    kp dump
    status=$(<"/proc/$(kp status | sed -n 's/^pid: //p')/status")
    # DAC_READ_SEARCH, IPC_LOCK, SYS_PTRACE, SYS_ADMIN, SYSLOG, PERFMON and BPF
    needed=$((1 << 2 | 1 << 14 | 1 << 19 | 1 << 21 | 1 << 34 | 1 << 38 | 1 << 39))
    same $((16#$(awk '/^CapPrm/ { print $2 }' <<<"$status") & ~needed)) 0
    has "$status" $'NoNewPrivs:\t1'
}

# The kept copies that the member with this user id can read, by the word in each program.
readable_by() {
    setpriv --reuid="$1" --regid="$1" --groups=4242 sh -c 'zstd -dcf "$0"/images/*/binary* 2>/dev/null; true' "$DIR" |
        { grep -ao 'WORD-[a-z]*' || true; } | sort -u | xargs
}

# program_with_word WORD FOLDER: its lines for a script.
program_with_word() {
    cc -g -x c -o "$2/$1" - <<<"const char word[] = \"WORD-$1\"; void in_$1(void) {} int main(void) {}"
    program_lines $((100 + ${#1})) "$2/$1"
    echo "sample 10 in_$1"
}

@test "a kept program is for those who could read the original, and all members get its names" {
    need_root
    make_public_place
    DIR=$PUBLIC/session
    cd "$PUBLIC"
    install -d -m 755 open
    install -d -m 700 -o 61001 ann
    install -d -m 700 closed
    {
        program_with_word all open
        program_with_word mode open
        program_with_word athome ann
        program_with_word rootonly closed
    } >lines
    chown 61001 open/mode closed/rootonly
    chmod 700 open/mode
    chmod 755 open/all ann/athome closed/rootonly
    machine_with_programs <lines
    with_group kp_record -q --session-dir="$DIR" -- kp_dump
    has "$(cd open && as_member report -l mode)" in_mode
    has "$(as_member doctor --verify)" "cannot be checked without sudo" "40 received"
    rm -r open ann closed
    same "$(readable_by 61002)" WORD-all
    same "$(readable_by 61001)" "WORD-all WORD-athome WORD-mode"
    run -0 --separate-stderr as_member report -l
    has "$output" in_all in_mode in_athome in_rootonly
    # shellcheck disable=SC2154 # set by run
    same "$stderr" ""
    has "$(as_member annotate -a rootonly 2>&1 || true)" "Permission denied" sudo
}

@test "copies that an earlier release left open to the group are closed when the daemon starts" {
    need_root
    make_public_place
    DIR=$PUBLIC/session
    program_with_word secret . >lines
    machine_with_programs <lines
    with_group kp_record -q --session-dir="$DIR" -- kp_dump
    for copy in "$DIR"/images/*/binary-????????; do
        rm "$copy" "$copy.symbols" "${copy%/*}/.${copy##*/}.sum"
        install -m 640 -g 4242 secret "$copy"
    done
    rm secret
    same "$(readable_by 61002)" WORD-secret
    use_replayed_machine
    with_group kp_start --session-dir="$DIR" --paused 3>&-
    same "$(readable_by 61002)" ""
    has "$(as_member report -l)" in_secret
    kp doctor --verify
}
