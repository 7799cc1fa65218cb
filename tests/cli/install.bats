#!/usr/bin/env bats
load cli

setup_file() {
    make -s -C "$BUILD" install DESTDIR="$BATS_FILE_TMPDIR" >/dev/null
    SHARE=$(dirname "$(find "$BATS_FILE_TMPDIR" -name bash-completion)")
    export SHARE
}

# complete_line WORD...: what bash offers for the last word.
complete_line() {
    bash -c '. /usr/share/bash-completion/bash_completion; . "$0/bash-completion/completions/$1"
        COMP_LINE=$* COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        COMP_POINT=${#COMP_LINE}
        _kprof "$1"
        echo "${COMPREPLY[*]}"' "$SHARE" "$@" 2>/dev/null
}

@test "every command and the format has a man page" {
    for command in "$BUILD"/kprofd "$BUILD"/kp_*; do
        has "$(MANWIDTH=200 man -M "$SHARE/man" 1 "${command##*/}")" "${command##*/} - " session-dir "EXIT STATUS"
    done
    has "$(MANWIDTH=200 man -M "$SHARE/man" 5 kprof-format)" "kprof-format - " KPBK
}

@test "bash completes options, modules and sessions" {
    replay_sample
    same "$(complete_line kp_report --bou)" --boundary
    same "$(complete_line kp_export --format=f)" folded
    same "$(complete_line kp_report "--session-dir=$DIR" dpN)" dpNic
    same "$(complete_line kp_diff "--session-dir=$DIR" session:c)" current
}

@test "configure names the Debian package for what is missing" {
    run -1 "$SOURCE/configure" --quiet ac_cv_header_popt_h=no ac_cv_lib_elf_elf_begin=no
    has "$output" "apt-get install libpopt-dev libelf-dev"
}

@test "the daemon links nothing that parses debug info" {
    same "$(ldd "$BUILD/kprofd" | grep -cE 'libdw|libbfd|libopcodes')" 0
}
