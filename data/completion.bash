# shellcheck shell=bash
# Completion for kprof's commands. Options come from --help, so they cannot go out of date.

_kprof_builtin() {
    printf '%s\n' source: function:
    sed -E 's,.*/,,; s/\.ko$//; y/-/_/' "/lib/modules/$(uname -r)/modules.builtin"
}

_kprof_words() {
    local word directory=/var/lib/kprof
    [[ ! kprof_data/samples/current -nt $directory/samples/current ]] || directory=kprof_data
    for word in "${words[@]}"; do
        [[ $word != --session-dir=* ]] || directory=${word#*=}
    done
    case $2 in
    --event=*) "${1%"${1##*/}"}kp_events" | awk 'NR > 1 { print "--event=" $1 }' ;;
    --on=*)
        word=${2#--on=}
        awk -v user="${word%"${word#*@}"}" 'tolower($1) == "host" {
            for (i = 2; i <= NF; i++) if ($i !~ /[*?!]/) print "--on=" user $i }' ~/.ssh/config
        ;;
    --by=*) printf -- '--by=%s\n' context task app device cpu image source symbol line time field: ;;
    --driver=*) _kprof_builtin | sed 's/^/--driver=/' ;;
    --format=*)
        case $1 in
        *kp_export) printf -- '--format=%s\n' html folded pprof callgrind chrome ;;
        *kp_report | *kp_annotate) printf -- '--format=%s\n' text json csv quickfix ;;
        *kp_diff) printf -- '--format=%s\n' text json csv markdown html ;;
        *) printf -- '--format=%s\n' text json csv ;;
        esac
        ;;
    --sort=*) printf -- '--sort=%s\n' sample image app-name symbol debug vma ;;
    --per=packet:* | --per=byte:*) find /sys/class/net -mindepth 1 -printf "${2%%:*}:%f\n" ;;
    --per=io:*) find /sys/block -mindepth 1 -printf '--per=io:%f\n' ;;
    --per=*) printf -- '--per=%s\n' packet: byte: io: second ;;
    -*=*) ;;
    -*) "$1" --help | sed -nE 's/^ +(-., )?(--[a-z0-9-]+=?).*/\2/p' ;;
    session:*) find "$directory/samples" -mindepth 1 -maxdepth 1 ! -name '.*' -printf 'session:%f\n' ;;
    context:*) printf 'context:%s\n' hardirq softirq kthread process idle ;;
    *)
        _kprof_builtin
        if [[ $1 == *kp_calls || $1 == *kp_top ]]; then
            cut -d' ' -f1 /proc/modules
        else
            find "$directory/samples/current/modules" -name '*.kps' -printf '%f\n' | sed 's/-[^-]*$//'
        fi
        ;;
    esac 2>/dev/null
}

_kprof() {
    # shellcheck disable=SC2034 # set by _init_completion
    local cur prev words cword word
    _init_completion -n =:@ || return
    while IFS= read -r word; do
        [[ $word != "$cur"* ]] || COMPREPLY+=("$(printf %q "${word#"${cur%"${cur##*[=:]}"}"}")")
    done < <(_kprof_words "$1" "$cur")
    [[ ${COMPREPLY[0]:-} != *[=:] ]] || compopt -o nospace
}

complete -o default -F _kprof kprofd kp_{start,dump,stop,status,control,events,doctor,record,report,annotate,diff,calls,top,archive,export,push}
