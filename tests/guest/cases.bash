# shellcheck shell=bash
# A case is a script in cases/ that runs as root in a guest. Comment lines at its top say where it
# runs and what it needs; only the first is required.
#
#     # kernels: x86 armhf        names from kernels.bash, or a word that expand_kernels explains
#     # modules: nvme xfs         Debian's modules, for modprobe
#     # drivers: many             tests/drivers/NAME.c, as /drivers/NAME.ko. The dp* and life* are always there
#     # programs: perf tests/helpers/cycle        from this machine, or with a slash from the build
#     # disks: nvme virtio        empty ones of 512 MiB, as /dev/nvme0n1 and /dev/vda, shared by a boot's cases
#     # qemu: -device edu         more arguments for QEMU, which hold for all the cases of its boot (see record)
#     # append: lpj=1000000       more for the kernel's command line, likewise
#     # clock: instructions       time goes by instructions, so the host cannot disturb it. No disks, and
#                                 one CPU unless a qemu line asks for more
#     # prepare: packed           scripts in prepare/, which run on this machine first
#     # desktop: main_job         a script in desktops/, which runs on this machine meanwhile: see visit
#     # seconds: 800              after which it is ended (280)
#     # order: 9                  higher ones run later (0), as a case that changes the guest for good must

GUEST_TESTS=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=kernels.bash
. "$GUEST_TESTS/kernels.bash"

# "x86" stands for all five. "second" is whichever of 6.1 and 6.12 is not the default kernel, and keeps
# a slow case out of `./quickstart test`; in a full run it is both. "none" is for a case in no suite.
# A kernel with a question mark, as in "6.12?", has the case only in a full run.
expand_kernels() {
    local words=${1/x86/5.10 6.1 6.12 rt newest} second="6.1 6.12"
    if [[ ${KPROF_SWEEP:-} != full ]]; then
        second=${second/$(default_kernel)/}
        words=$(sed -E 's/[^ ]+[?]//g' <<<"$words")
    fi
    words=${words//[?]/}
    echo "${words/second/$second}"
}

# case_lines KEY SCRIPT...: what each script says after that key, without repeats.
case_lines() {
    sed -n "s/^# $1: *//p" "${@:2}" | awk '!seen[$0]++'
}

# case_words KEY SCRIPT...: the same, a word a line.
case_words() {
    case_lines "$@" | tr -s ' ' '\n' | awk '!seen[$0]++'
}

# cases_for KERNEL: the names of the cases in its suite, in the order in which they run.
cases_for() {
    local script kernels order found=()
    for script in "$GUEST_TESTS"/cases/*.sh; do
        kernels=$(case_lines kernels "$script")
        [[ -n $kernels ]] || { echo "$script has no '# kernels:' line; see cases.bash" >&2 && return 1; }
        [[ " $(expand_kernels "$kernels") " == *" $1 "* ]] || continue
        order=$(case_lines order "$script")
        found+=("${order:-0} $(basename "$script" .sh)")
    done
    printf '%s\n' "${found[@]}" | sort -n | cut -d' ' -f2
}
