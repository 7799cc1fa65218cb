#!/usr/bin/env bats

setup() {
    cd "$BATS_TEST_DIRNAME/.." || return
}

# The project's files that match a pattern, in a clone or in an unpacked tarball.
files() {
    find quickstart .ci daemon data debian include libkprof libop recorder tests utils -type f -name "$1" 2>/dev/null
}

@test "clang-format has nothing to change" {
    files '*.[ch]' | xargs clang-format --dry-run --Werror
}

# At its default depth, which test-full uses, the analyzer takes six times as long.
@test "clang-tidy passes the programs and the tests" {
    export NODES=20000
    [[ ${KPROF_SWEEP:-} != full ]] || NODES=225000
    files '*.c' | grep -v -e '^tests/drivers/' -e '\.bpf\.c$' |
        xargs -P "$(nproc)" -n 4 sh -c 'clang-tidy --quiet "$@" -- -std=gnu11 -D_GNU_SOURCE -include config.h \
            -I"$BUILD" -I. -Ilibop -Iinclude -Itests -isystem /usr/include/traceevent \
            -Xclang -analyzer-config -Xclang max-nodes=$NODES' tidy
}

@test "clang-tidy passes the BPF programs" {
    files '*.bpf.c' | xargs -I{} clang-tidy --quiet {} -- -target bpf -O2 -g -I. -Idaemon -Ilibop \
        -idirafter "/usr/include/$(cc -print-multiarch)"
}

@test "clang-tidy passes the test drivers" {
    local root own common
    root=$(. tests/guest/kernels.bash && tests/guest/fetch "$(default_kernel)")
    own=$root/headers
    common=$(echo "$root"/root/usr/src/linux-headers-*-common)
    clang-tidy --quiet tests/drivers/*.c -- -std=gnu11 -nostdinc -w -O2 -D__KERNEL__ -DMODULE -DCC_USING_FENTRY \
        -DKBUILD_MODNAME='"m"' -D__KBUILD_MODNAME=kmod_m -Iinclude \
        -isystem"$common"/{arch/x86/include,include,arch/x86/include/uapi,include/uapi} \
        -isystem"$own"/{arch/x86/include/generated,include,arch/x86/include/generated/uapi,include/generated/uapi} \
        -include linux/kconfig.h -include linux/compiler_types.h
}

@test "shellcheck passes the scripts" {
    files '*' | xargs grep -lIE '^#!.*\b(sh|bash|bats)$|^# shellcheck shell=' | xargs shellcheck --external-sources --source-path=SCRIPTDIR
}

@test "eslint and tsc pass the page's script" {
    PATH=/usr/bin:$PATH NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format=unix libop/render/page/*.js
    PATH=/usr/bin:$PATH tsc --noEmit --allowJs --checkJs --strict --target es2020 --typeRoots "$BATS_TEST_TMPDIR" libop/render/page/*.js
}

@test "flake8 and mypy pass the Python" {
    files '*.py' | xargs /usr/bin/python3 -m flake8 --max-line-length=100
    files '*.py' | xargs /usr/bin/python3 -m mypy --ignore-missing-imports --cache-dir="$BATS_TEST_TMPDIR"
}

@test "the tarball would have every file of the clone" {
    git rev-parse 2>/dev/null || skip "this is no git repository"
    local listed missing
    # shellcheck disable=SC2016 # for make
    listed=$(make -s -C "$BUILD" --eval 'list: ; @printf "%s\n" $(subst $(top_srcdir)/,,$(DISTFILES))' list)
    missing=$(git ls-files | awk 'NR == FNR { listed[$0]; next }
        /^\./ { next }
        { for (path = $0; !(path in listed) && sub(/\/[^\/]*$/, "", path);); }
        !(path in listed)' <(echo "$listed") -)
    echo "$missing"
    [[ -z $missing ]]
}
