# shellcheck shell=bash
# The kernels that a guest can boot, all from Debian's packages but for kasan, which build-kernel makes.

# shellcheck source=../../recorder/debian.bash
. "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../../recorder/debian.bash"

# The kernel that this release of Debian comes with, whose modules its own compiler builds.
default_kernel() {
    if [[ $HOST_SUITE == bookworm ]]; then echo 6.1; else echo 6.12; fi
}

# describe_kernel NAME: sets SUITE, ARCH and PACKAGE, in Debian's words, and HOME_DIRECTORY, its place
# in the cache. For another architecture it also sets TRIPLET, the prefix of the cross compiler.
# shellcheck disable=SC2034 # for the scripts that source this
describe_kernel() {
    local series=''
    [[ $HOST_SUITE != bookworm ]] || series=-6.12
    SUITE=$HOST_SUITE ARCH=amd64 PACKAGE=linux-image-amd64 TRIPLET=''
    case $1 in
    5.10) SUITE=bullseye ;;
    6.1) SUITE=bookworm ;;
    6.12) PACKAGE=linux-image$series-amd64 ;;
    rt) PACKAGE=linux-image$series-rt-amd64 ;;
    kasan) PACKAGE='' ;;
    newest) SUITE=trixie-backports ;;
    arm64) describe_architecture arm64 && PACKAGE=linux-image-arm64 ;;
    armhf) describe_architecture armhf && PACKAGE=linux-image-armmp ;;
    riscv64) describe_architecture riscv64 && PACKAGE=linux-image-riscv64 ;;
    *)
        echo "There is no kernel called '$1': use 5.10, 6.1, 6.12, rt, newest, kasan, arm64, armhf or riscv64." >&2
        return 2
        ;;
    esac
    HOME_DIRECTORY=$CACHE/$1
}

# That would take a riscv64 compiler of Debian 13 which runs on Debian 12.
can_build_modules() {
    [[ $ARCH != riscv64 ]]
}

# Modules must be built by the compiler and the kbuild tools of their kernel's release of Debian.
needs_own_compiler() {
    [[ ${SUITE%-backports} != "$HOST_SUITE" ]]
}
