# shellcheck shell=bash
# Debian's packages for any architecture and release, unpacked into a cache and never installed: that
# needs no root. The functions work for SUITE and ARCH, in Debian's words, and keep their files in $home.

# shellcheck disable=SC1091 # not part of the project
HOST_SUITE=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2034 # for the scripts that source this
CACHE=${KPROF_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kprof-guest}
apt_options=()

# describe_architecture NAME: sets SUITE, ARCH, and TRIPLET, the prefix of its cross compiler.
# shellcheck disable=SC2034 # for the scripts that source this
describe_architecture() {
    SUITE=$HOST_SUITE ARCH=$1
    case $1 in
    x86-64) ARCH=amd64 TRIPLET=x86_64-linux-gnu ;;
    arm64) TRIPLET=aarch64-linux-gnu ;;
    armhf) TRIPLET=arm-linux-gnueabihf ;;
    riscv64) SUITE=${HOST_SUITE/bookworm/trixie} TRIPLET=riscv64-linux-gnu ;; # the port came with Debian 13
    *)
        echo "There is no recorder for '$1': use x86-64, arm64, armhf or riscv64." >&2
        return 2
        ;;
    esac
}

# Gives apt lists of its own, for this suite and architecture, in which nothing is installed.
# shellcheck disable=SC2154 # the caller sets home
use_private_lists() {
    local mirror
    mkdir -p "$home"/apt/{lists,archives}/partial "$home/apt/none"
    touch "$home/apt/status"
    apt_options=(-oAPT::Architecture="$ARCH" -oAPT::Architectures="$ARCH" -oDir::Cache="$home/apt"
        -oDir::State="$home/apt" -oDir::State::status="$home/apt/status" -oDebug::NoLocking=1)
    if [[ $SUITE != "$HOST_SUITE" ]]; then
        # shellcheck disable=SC2016 # apt's own syntax
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $HOST_SUITE" | sed -n 1p)
        printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror %s main\n" \
            "$SUITE" "${SUITE%-backports}" | uniq >"$home/apt/sources.list"
        apt_options+=(-oDir::Etc::SourceList="$home/apt/sources.list" -oDir::Etc::SourceParts="$home/apt/none"
            -oAPT::Default-Release="$SUITE")
    fi
    apt_get update
}

apt_get() {
    apt-get "${apt_options[@]}" -qq -oAPT::Sandbox::User="$(id -un)" "$@"
}

# depends_on PACKAGE PATTERN
depends_on() {
    apt-cache "${apt_options[@]}" depends "$1" | awk -v want="$2" '/Depends:/ && $2 ~ want { print $2 }'
}

with_dependencies() {
    apt_get --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }'
}

# unpack DIRECTORY PACKAGE...: as into a system whose /lib is /usr/lib, which newer packages assume.
unpack() {
    local into=$1 downloads name
    shift
    for name in bin sbin lib lib64; do
        mkdir -p "$into/usr/$name"
        [[ -e $into/$name ]] || ln -s "usr/$name" "$into/$name"
    done
    downloads=$(mktemp -d "$home/download.XXXXXX")
    (cd "$downloads" && apt_get download "$@")
    for name in "$downloads"/*.deb; do
        dpkg-deb --fsys-tarfile "$name" | tar -x --keep-directory-symlink --exclude=./usr/share/doc -C "$into"
    done
    rm -r "$downloads"
}

# add_to_sysroot PACKAGE...: has these in $home/sysroot, with all that they need.
# shellcheck disable=SC2046 # one word for each package
add_to_sysroot() {
    local link package sysroot=$home/sysroot missing=()
    for package in "$@"; do
        grep -qsE "(^| )$package( |$)" "$sysroot/packages" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Downloading Debian's libraries for $ARCH into $sysroot"
    use_private_lists
    unpack "$sysroot" $(with_dependencies "${missing[@]}")
    find "$sysroot" -type l -lname '/*' | while read -r link; do
        ln -sfr "$sysroot$(readlink "$link")" "$link"
    done
    echo "${missing[*]}" >>"$sysroot/packages"
}
