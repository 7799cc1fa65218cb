#!/usr/bin/env bats
# What is kept of a program, so that a session has its names when the file has changed.
load cli
load replayed

@test "a program keeps its names and lines in a session when it is rebuilt or overwritten" {
    build_spin spin
    replay_programs <<END
$(program_lines 100 spin)
sample 10 spin_50
wait 1000
END
    report '.rows[] | [.symbol, .line, .samples]' -dg >before
    has "$(<before)" spin_50 spin.c:
    kp control --save=old
    build_spin other -O0
    cp other spin
    rm other
    same "$(report '.rows[] | [.symbol, .line, .samples]' -dg session:old)" "$(<before)"
    # The copy is compressed.
    holds "$(cat "$DIR"/images/*/binary-???????? | wc -c) < $(stat -c %s spin) / 2"
}

@test "a library with no debug info keeps its function names when it is upgraded, and is not copied" {
    cp "$(cc -print-file-name=libarchive.so)" library.so
    objcopy --remove-section=.gnu_debuglink library.so
    local places
    places=$(nm -DS -t d --defined-only library.so | awk '$3 ~ /[TWi]/ && NF == 4 && ++n % 2 { printf " f%d %d", ++f, $1 }')
    replay_programs <<END
exec 100 user
map 0 $PWD/library.so $PWD/library.so$places
$(for ((i = 1; i <= 200; i++)); do echo "sample $i f$i"; done)
wait 1000
END
    report '.rows[] | "\(.symbol) \(.samples)"' -l >before
    holds "$(wc -l <before) > 150"
    rm library.so
    same "$(report '.rows[] | "\(.symbol) \(.samples)"' -l)" "$(<before)"
    holds "$(du -sk "$DIR/images" | cut -f1) < 100"
    kp archive -o lab.kpa 2>/dev/null
    same "$(report '.rows[] | "\(.symbol) \(.samples)"' -l archive:lab.kpa)" "$(<before)"
}

has_module_copy() {
    compgen -G "$DIR/images/*/module.ko*"
}

has_samples() {
    kp report &>/dev/null
}

# lose_installed_module FUNCTION...: records an installed, compressed module whose symbols the kernel
# gives as those, until a flush has had it. Then removes its file.
lose_installed_module() {
    build_spin spin
    mkdir -p lib/modules/any
    gzip <spin >lib/modules/any/dp.ko.gz
    machine_with_programs <<END
loaded-from $PWD/lib/modules/any/dp.ko.gz
load dp $PWD/spin 0 $*
task 100 dp
place hot 4
sample 5 hot
wait 10
await unload
unload 0
END
    kp start --flush-interval=100ms
    eventually has_samples
    rm -r spin lib
}

@test "an installed module is unpacked only for a dump, and is kept though its file has gone by then" {
    lose_installed_module dp_xmit
    same "$(samples dp_xmit)" 5
    run ! has_module_copy
    kp dump
    has_module_copy
}

@test "an installed module is also kept once it is unloaded" {
    lose_installed_module dp_xmit
    run ! has_module_copy
    touch "$KPROF_REPLAY/unload"
    eventually has_module_copy
}

@test "an installed module whose names are only in its file is kept with its first samples" {
    lose_installed_module
    has_module_copy
}
