#!/usr/bin/env bats
# --on, with a stand-in for ssh that runs its command here, and a recorder of the replayed machine.
# tests/guest/desktop.bats has real boards.
load cli
load replayed
load small_kernel

# The board's home, /tmp and log of ssh's arguments are in ./board. A file `ssh-first` there runs first.
use_board() {
    use_replayed_machine
    mkdir -p bin recorders board/{home,tmp}
    cat >bin/ssh <<END
#!/bin/bash
printf '%s\n' "\$@" >'$PWD/board/arguments'
echo \$\$ >'$PWD/board/pid'
cd '$PWD/board/home' || exit
export TMPDIR='$PWD/board/tmp'
[[ ! -f ../ssh-first ]] || . ../ssh-first
exec sh -c "\${!#}"
END
    chmod +x bin/ssh
    RECORDER=recorders/kprof-recorder-$(uname -m | sed 's/x86_64/x86-64/; s/aarch64/arm64/')
    ln -s "$BUILD/tests/replayed/recorder" "$RECORDER"
    export PATH=$PWD/bin:$PATH KPROF_RECORDERS=$PWD/recorders
}

has_samples() {
    (($(kp report --format=json 2>/dev/null | jq '.counters.stored // 0' || echo 0) + 0 > 0))
} 2>/dev/null

# Every process on the board has that TMPDIR.
board_is_idle() {
    [[ -z $(grep -lsxzF "TMPDIR=$PWD/board/tmp" /proc/[0-9]*/environ || true) ]]
}

board_is_clean() {
    eventually board_is_idle
    same "$(ls -A board/tmp)" ""
}

all_given_are_stored() {
    same "$(report .counters.stored)" "$(<"$KPROF_REPLAY/given")"
    books_balance
}

# start_job ARGUMENT...: a kp_record in the background, as JOB, whose command has begun.
start_job() {
    background kp_record --session-dir="$DIR" --on=board -q "$@" 2>errors
    JOB=$!
    eventually test -e board/home/begun
}

# message TYPE [FORMAT]: a message of the link, whose body is what printf makes of the format.
# shellcheck disable=SC2059 # it is meant as a format
message() {
    local type size
    type=$(grep -oE '^    KP_MESSAGE_[A-Z_]+' "$SOURCE/libop/board/link.h" | grep -nx "    KP_MESSAGE_$1" | cut -d: -f1)
    size=$(printf "${2:-}" | wc -c)
    printf "$(printf '\\x%02x' $((type - 1)) $((size % 256)) $((size / 256)) 0 0 0 0 0 0)${2:-}"
}

# string TEXT: a format for it as a part of a message.
string() {
    printf '\\x%02x%s' ${#1} "$1"
}

# bad_board <MESSAGES: a recorder that greets, and then sends these.
bad_board() {
    { message HELLO "$(string "kprof $(kp_record --version | cut -d' ' -f3)")$(string 6.1)" && cat; } >board/home/messages
    rm "$RECORDER"
    printf '#!/bin/sh\ncat messages\nexec cat >answers\n' >"$RECORDER"
}

@test "kp_record --on runs the command there, gives its output and status, and stores every sample here" {
    use_board
    run -3 --separate-stderr kp record --on=board -- sh -c 'pwd; echo trouble >&2; sleep 0.3; exit 3'
    same "$output" "$PWD/board/home"
    # shellcheck disable=SC2154 # set by run
    has "$stderr" trouble dp_xmit "kp_report --summary"
    all_given_are_stored
    near "$(share dp_xmit)" 70 0.01
    board_is_clean
    same "$(ls -A board/home)" ""
}

@test "the commands that a report suggests record the board again, and not the desktop" {
    use_board
    touch 'my config'
    kp record -q --on=me@board --ssh-config='my config' --duration=0.2
    has "$(grep 'Not recorded: memory' <(kp report --summary dpNic))" "--on=me@board --ssh-config='$PWD/my config'"
    refused 1 --on=me@board -- kp report --memory
}

@test "--driver and --map-file are worked out from the desktop's build tree" {
    use_board
    begin_kernel
    kernel_file init/main.c kthread schedule
    kernel_file drivers/rtc/rtc-cmos.c cmos_read cmos_interrupt
    kernel_file drivers/tty/8250_core.c serial_interrupt
    kernel_file drivers/tty/8250_port.c serial_send
    build_kernel tree
    printf '%s\n' "$KERNEL_LINE" repeat "sample 1 cmos_read kthread" "sample 1 serial_send kthread" \
        "handled 1 20 hardirq cmos_interrupt rtc0 8" "handled 1 20 hardirq serial_interrupt ttyS0 4" "wait 10" >"$KPROF_REPLAY/script"
    local gap="were not recorded"

    kp record -q --on=board --image-path=tree --driver=rtc_cmos --duration=0.1
    lacks "$(kp report --interrupts rtc_cmos 2>&1)" "$gap"
    has "$(kp report --interrupts function:serial_interrupt 2>&1)" "$gap"
    refused 1 "no driver 8250 is known" -- kp record --on=board --image-path=tree --driver=8250 -- touch ran
    refused 2 "the kernel's core" -- kp record --on=board --driver=function:schedule -- touch ran
    refused 1 "cannot read the map file" -- kp record --on=board --map-file=System.map -- touch ran
    [[ ! -e board/home/ran ]]

    { echo '.text 00000000-00000000 = _text' && range_line serial_interrupt serial_send 8250; } >tree/modules.builtin.ranges
    echo '1000000 T _stext' >System.map
    run -0 kp record -q --on=board --vmlinux=tree/vmlinux --map-file=System.map --driver=8250 --duration=0.1
    has "$output" "System.map does not fit"
    rm -r tree
    lacks "$(kp report --interrupts 8250 2>&1)" "$gap"
    holds "$(samples serial_send 8250) > 0"
}

@test "no word of the command or the options reaches a shell, or ssh" {
    use_board
    # shellcheck disable=SC2016 # they must stay as they are
    local words=('$(touch a)' '`touch b`' "it's" '; touch c' '' '-oProxyCommand=x' '*' $'two\nlines' '!#:+' --help)
    kp record -q --on=me@board -- true
    mv board/arguments plain
    same "$(kp record -q --on=me@board --image='$(touch d)' -- printf '[%s]' "${words[@]}")" "$(printf '[%s]' "${words[@]}")"
    cmp plain board/arguments
    same "$(tail -n 3 plain | head -n 2 | xargs)" "-- me@board"
    same "$(ls -A board/home)" ""
}

@test "a host that could be an option or shell code is refused before ssh runs" {
    use_board
    local host command
    # shellcheck disable=SC2016 # likewise
    for host in -oProxyCommand=x 'me@-oX' 'a b' 'a;b' '$(x)' '`x`' "a'b" ssh://-x ssh://%2dx@board; do
        refused 2 "is no host" -- kp record --on="$host" true
    done
    for command in start stop dump top; do
        refused 2 "is no host" -- kp $command --on=-V
    done
    refused 2 "is no host" -- kp calls --on=-V dpNic
    echo on=board >config
    refused 2 "cannot name a board" -- kp record --config=config -- true
    refused 2 "go with --on" -- kp start --ssh-config=config
    [[ ! -e board/arguments ]]
}

@test "kp_start --on records until kp_stop --on, and the commands between find it from any folder" {
    use_board
    local on=--on=board-$$
    kp_start $on
    DIR=$PWD/kprof_data
    mkdir elsewhere
    (cd elsewhere && kp_control $on --mark=here && sleep 0.1 && kp_dump $on)
    holds "$(samples dp_xmit --since=here) > 0"
    has "$(cd elsewhere && kp_status $on)" "on: board-$$" "state: running"
    has "$(cd elsewhere && kp_top $on -n 1)" dp_xmit
    (cd elsewhere && kp_stop $on)
    all_given_are_stored
    board_is_clean
    same "$(ls -A elsewhere)" ""
    refused 1 "is not being recorded" "kp_start $on" -- kp_dump $on
}

@test "kp_stop --on leaves alone the recording of another board, and that of this machine" {
    use_board
    kp start --on=board
    refused 0 "other is not being recorded" -- kp stop --on=other
    kp stop --on=board
    kp start
    refused 0 "board is not being recorded" -- kp stop --on=board
    same "$(daemon_state state)" running
}

@test "sessions of a board are saved, renamed, deleted, reset and appended to as any others" {
    use_board
    kp start --on=board
    kp control --save=one
    kp control --save=two
    kp control --save=three --from=two
    kp control --delete=one
    kp control --reset
    kp stop
    same "$(cd "$DIR/samples" && echo *)" "current three"
    local before
    before=$(report .counters.stored)
    kp record -q --append --on=board --duration=0.2
    same "$(report .counters.stored)" $((before + $(<"$KPROF_REPLAY/given")))
    has "$(kp record -q --on=board -- true 2>&1)" "the earlier samples are kept as session:before-"
}

@test "kp_top --on starts a recording of its own, and leaves nothing on either side" {
    use_board
    has "$(kp_top --on=board-$$ -n 1)" dp_xmit
    board_is_clean
    [[ ! -e kprof_data ]]
}

@test "samples arrive while the command runs, and stay when the board dies" {
    use_board
    start_job -- sh -c 'touch begun; exec sleep 1000'
    eventually has_samples
    local stored status=0
    stored=$(report .counters.stored)
    kill -KILL "$(<board/pid)"
    wait "$JOB" || status=$?
    same $status 1
    has "$(<errors)" "the link to board has broken" "what was recorded until"
    holds "$(report .counters.stored) >= $stored"
    has "$(kp report 2>&1)" "the recording ends early"
    lacks "$(kp report 2>&1)" "a panic or a kill"
    books_balance
    board_is_clean
}

@test "a board that goes silent is given up after --link-timeout" {
    use_board
    { message BEGIN_SESSION && message READY; } | bad_board
    run -1 kp record -q --on=board --link-timeout=2 -- true
    has "$output" "board has been silent for"
}

@test "when the desktop goes silent, the board ends all that it started, even what ignores SIGTERM" {
    use_board
    start_job --link-timeout=5 -- sh -c 'trap "" TERM; sleep 1000 & touch begun; wait'
    local daemon status=0
    daemon=$(daemon_state pid)
    STARTED+=("$(pgrep -P "$JOB")")
    freeze "${STARTED[-1]}"
    board_is_clean
    has_ended "$daemon"
    kill -CONT "${STARTED[-1]}"
    wait "$JOB" || status=$?
    same "$status" 1
}

@test "a signal reaches the command on the board, and the last samples are stored" {
    use_board
    start_job -- sh -c 'trap "exit 7" TERM; sh -c "touch begun; exec sleep 1000"'
    local status=0
    kill -TERM "$JOB"
    wait "$JOB" || status=$?
    same $status 7
    all_given_are_stored
    board_is_clean
}

@test "a signal reaches a command that began before kp_record heard so, and ends an ssh that hangs" {
    use_board
    # shellcheck disable=SC2016 # for the stand-in, whose parent is the daemon
    echo 'kill -STOP "$(ps -o ppid= $PPID)"' >board/ssh-first
    start_job -- sh -c 'trap "exit 7" TERM; touch begun; while :; do sleep 0.1; done'
    local status=0
    kill -TERM "$JOB"
    kill -CONT "$JOB"
    wait "$JOB" || status=$?
    same $status 7

    rm board/home/begun
    echo 'touch begun; exec sleep 1000' >board/ssh-first
    start_job -- true
    kill -TERM "$JOB"
    wait "$JOB" || status=$?
    same "$status $(<errors)" "143 "
    board_is_clean
}

@test "--duration ends the command, what it leaves in the background ends too, and so does a closed pipe" {
    use_board
    has "$(kp record -q --on=board --duration=0.2 -- sleep 1000 2>&1)" "outlasted --duration"
    kp record -q --on=board -- sh -c 'sleep 1000 &'
    board_is_clean
    same "$({ kp record -q --on=board -- yes || echo $? >status; } | head -n 1)" y
    same "$(<status)" 141
    same "$(kp record -q --on=board -- seq 500000 | cksum)" "$(seq 500000 | cksum)"
}

@test "login scripts may print, head may lack -c, and the first folder may be of no use" {
    use_board
    cat >board/ssh-first <<'END'
printf 'Welcome\nwith no newline'
echo 'a warning' >&2
PATH=$PWD/../bin:$PATH
END
    mkdir board/bin
    ln -s /bin/false board/bin/head
    printf '#!/bin/sh\necho came whole >&2\n' >recorders/small
    ln -sf small "$RECORDER"
    run -1 kp record --on=board -- true
    has "$output" "a warning" "came whole" "the recorder did not start"
    ln -sf "$BUILD/tests/replayed/recorder" "$RECORDER"
    echo 'TMPDIR=/proc' >board/ssh-first
    same "$(kp record -q --on=board -- echo works)" works
}

@test "each way in which a start fails has its cause, and sets no session aside" {
    use_board
    kp record -q --on=board -- true
    run -127 kp record -q --append --on=board -- no-such-command
    has "$output" "cannot run no-such-command"
    echo 'echo "Permission denied (publickey)." >&2; exit 255' >board/ssh-first
    run -1 kp record --on=board -- true
    has "$output" "Permission denied" "see that 'ssh board true' works"
    echo 'echo kprof-machine mips; exit' >board/ssh-first
    refused 1 "of the type 'mips'" -- kp record --on=board -- true
    echo 'echo kprof-machine armv7l; exit' >board/ssh-first
    refused 1 "./quickstart recorder armhf" -- kp record --on=board -- true
    cat >board/ssh-first <<'END'
ulimit -f 64
PATH=$PWD/../bin:$PATH
END
    mkdir board/bin
    # shellcheck disable=SC2016 # for that script, which keeps the search within the test's folder
    printf '#!/bin/bash\n[[ $4 == "$TMPDIR"/* ]] && exec /bin/mkdir "$@"\n' >board/bin/mkdir
    chmod +x board/bin/mkdir
    refused 1 "has no folder with" -- kp record --on=board -- true
    rm board/ssh-first
    refused 1 "is from another build" -- kp record --on=board --vmlinux="$BUILD/kprofd" -- true
    same "$(ls "$DIR/samples")" current
    board_is_clean
}

@test "names from a board lead to no file outside the session" {
    use_board
    sed -i 's|load dpNic|load ../../../../escaped|' "$KPROF_REPLAY/script"
    DIR=$PWD/deep/er/session
    kp record -q --on=board --duration=0.2
    holds "$(samples dp_xmit) > 0"
    same "$(find . -name '*escaped*' ! -path './deep/er/session/samples/current/modules/*')" ""
}

@test "a board cannot delete, rename or reset sessions unasked" {
    use_board
    kp record -q --on=board --duration=0.1
    kp control --save=mine
    kp record -q --on=board --duration=0.1
    local stored
    stored=$(report .counters.stored)
    {
        message BEGIN_SESSION
        message READY
        message COMMIT "\0\0\0\0\0$(string mine)\0"
        message COMMIT "\0\0\0\0$(string other)$(string mine)\0"
        message COMMIT "\0\0\0\1$(string other)\0\0"
        message COMMIT '\0\0\0\3\0\0\0'
        message ENDED '\0'
    } | bad_board
    kp record -q --append --on=board -- true
    eventually board_is_idle
    same "$(grep -ao 'only the desktop may' board/home/answers | wc -l)" 4
    same "$(cd "$DIR/samples" && echo *)" "current mine"
    same "$(report .counters.stored)" "$stored"
}

@test "a board's nonsense, notes and version are errors or plain text" {
    use_board
    printf '\377garbage, and more of it' | bad_board
    refused 1 "makes no sense" -- kp record --on=board -- true
    { message NOTE '\033[2Jnote' && message ENDED '\0'; } | bad_board
    run -1 kp record --on=board -- true
    has "$output" '\x1b[2Jnote' "ended with status 0 before it was sampling"
    message HELLO "$(string 'kprof 0.0')\0" >board/home/messages
    refused 1 "is of kprof 0.0" -- kp record --on=board -- true
}

@test "kp_calls --on stores no result that could replace an earlier one, or lie outside" {
    use_board
    local future=$((EPOCHSECONDS + 1000))000000000
    { message CALLS_RESULT '{"module":"dpNic","start_ns":5}' && message ENDED '\0'; } | bad_board
    refused 1 "no result" -- kp calls --on=board dpNic
    { message CALLS_RESULT '{"module":"../../../x","start_ns":'"$future}" && message ENDED '\0'; } | bad_board
    kp calls --on=board dpNic
    same "$(find . -name '*.kpc')" "./session/samples/current/calls/0$future-x.kpc"
}

@test "the recorder for this machine is one static, stripped file of at most 2 MB, which runs" {
    has_sanitizer && skip "a sanitizer cannot be linked statically"
    local recorder=("$BUILD"/recorders/kprof-recorder-"$(uname -m | sed 's/x86_64/x86-64/; s/aarch64/arm64/')")
    holds "$(stat -c %s "${recorder[0]}") <= 2000000"
    lacks "$(readelf -lS "${recorder[0]}" "$BUILD/recorder/whole")" INTERP DYNAMIC .symtab
    has "$("${recorder[0]}" --version)" "the recorder of kprof"
}
