AC_INIT([kprof], [0.3.0])
AC_CONFIG_SRCDIR([daemon/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SYS_LARGEFILE
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([reports],
    [AS_HELP_STRING([--disable-reports], [build only what records, for a small or foreign target])])
AC_ARG_ENABLE([bpf],
    [AS_HELP_STRING([--disable-bpf], [need no libbpf, clang or bpftool; the default on 32-bit machines and RISC-V])])
AC_ARG_ENABLE([multiarch],
    [AS_HELP_STRING([--disable-multiarch],
        [link libbfd and libopcodes statically, as a Debian package must; objdump then shows foreign assembly])])
AC_ARG_ENABLE([recorder],
    [AS_HELP_STRING([--disable-recorder],
        [build no static recorder for --on; the default where the libraries cannot be linked statically])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AM_CONDITIONAL([REPORTS], [test "$enable_reports" != no])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

dnl KP_NEED(HEADER, LIBRARY, FUNCTION, DEBIAN-PACKAGE)
missing=
AC_DEFUN([KP_NEED], [
    AC_CHECK_HEADER([$1], [AC_CHECK_LIB([$2], [$3], [:], [missing="$missing $4"])], [missing="$missing $4"])])

KP_NEED([popt.h], [popt], [poptGetContext], [libpopt-dev])
KP_NEED([gelf.h], [elf], [elf_begin], [libelf-dev])
KP_NEED([zstd.h], [zstd], [ZSTD_compress], [libzstd-dev])
KP_NEED([lzma.h], [lzma], [lzma_code], [liblzma-dev])
KP_NEED([zlib.h], [z], [crc32_z], [zlib1g-dev])
KP_NEED([perfmon/pfmlib.h], [pfm], [pfm_initialize], [libpfm4-dev])
KP_NEED([sys/capability.h], [cap], [cap_set_proc], [libcap-dev])
KP_NEED([utf8proc.h], [utf8proc], [utf8proc_charwidth], [libutf8proc-dev])
KP_NEED([traceevent/kbuffer.h], [traceevent], [kbuffer_alloc], [libtraceevent-dev])

dnl The BPF programs read the kernel's pointers as 64 bits.
AC_CHECK_SIZEOF([void *])
AS_IF([test "$ac_cv_sizeof_void_p" != 8], [
    AS_IF([test "$enable_bpf" = yes], [AC_MSG_ERROR([kprof's BPF programs need a 64-bit machine])])
    dnl Sessions hold times beyond 2038.
    CPPFLAGS="$CPPFLAGS -D_TIME_BITS=64"
    enable_bpf=no])
dnl They know only x86's and arm64's registers, and unwind programs, which can hang a RISC-V kernel.
AS_IF([test "$host_cpu" = riscv64], [
    AS_IF([test "$enable_bpf" = yes], [AC_MSG_ERROR([kprof's BPF programs are not safe on RISC-V])])
    enable_bpf=no])
AM_CONDITIONAL([BPF], [test "$enable_bpf" != no])
AC_ARG_VAR([CLANG], [the compiler for the BPF programs])
AC_ARG_VAR([BPFTOOL], [the program that writes the BPF skeletons])
AS_IF([test "$enable_bpf" != no], [
    AC_DEFINE([HAVE_BPF], [1], [The BPF programs are built.])
    AC_SUBST([BPF_LIBS], [-lbpf])
    KP_NEED([bpf/libbpf.h], [bpf], [bpf_object__load], [libbpf-dev])
    dnl Before 1.0, libbpf returns an encoded error where kprof expects NULL and errno.
    AC_CACHE_CHECK([for libbpf 1.0 or later], [kp_cv_libbpf_1],
        [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <bpf/libbpf_version.h>]],
            [[_Static_assert(LIBBPF_MAJOR_VERSION >= 1, "");]])], [kp_cv_libbpf_1=yes], [kp_cv_libbpf_1=no])])
    AS_IF([test "$ac_cv_header_bpf_libbpf_h" = yes && test "$kp_cv_libbpf_1" = no],
        [AC_MSG_ERROR([this libbpf is older than 1.0. Install a newer one, or configure with --disable-bpf])])
    AC_CHECK_PROGS([CLANG], [clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14])
    AS_IF([test -z "$CLANG"], [missing="$missing clang"])
    AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])
    AS_IF([test -z "$BPFTOOL"], [missing="$missing bpftool"])
])
AC_SUBST([BUILD_MULTIARCH], [`cc -print-multiarch 2>/dev/null`])

dnl tracefs.h includes libtraceevent's header by its bare name.
CPPFLAGS="$CPPFLAGS $(pkg-config --cflags libtracefs 2>/dev/null | sed 's/-I/-isystem /g')"

AS_CASE([$host_cpu], [x86_64], [RECORDER_ARCH=x86-64], [aarch64], [RECORDER_ARCH=arm64],
    [arm*], [RECORDER_ARCH=armhf], [riscv64], [RECORDER_ARCH=riscv64], [enable_recorder=no])
AC_SUBST([RECORDER_ARCH])
AC_SUBST([RECORDER_LIBS],
    ["$BPF_LIBS -lelf -ltracefs -ltraceevent -ljson-c -lyajl_s -lpopt -lcap -lutf8proc -lzstd -llzma -lz -lm -lpthread"])
AC_CHECK_PROGS([XZ], [xz])
AS_IF([test "$enable_recorder" != no], [
    AC_CACHE_CHECK([whether the recorder can be linked statically], [kp_cv_static], [
        usual_libs=$LIBS LIBS="-static $RECORDER_LIBS"
        AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <tracefs/tracefs.h>]])], [kp_cv_static=yes], [kp_cv_static=no])
        LIBS=$usual_libs])
    AS_IF([test "$kp_cv_static" = no || test -z "$XZ"], [
        AS_IF([test "$enable_recorder" = yes],
            [AC_MSG_ERROR([the recorder needs xz, and static libraries for $RECORDER_LIBS])])
        enable_recorder=no])])
AM_CONDITIONAL([RECORDER], [test "$enable_recorder" != no])
AM_CONDITIONAL([TRACE], [test "$enable_recorder" != no || test "$enable_reports" != no])

AC_ARG_VAR([ESBUILD], [the bundler of the HTML page's scripts])
AS_IF([test "$enable_reports" != no], [
    KP_NEED([elfutils/libdwfl.h], [dw], [dwfl_report_offline], [libdw-dev])
    dnl Debian keeps libiberty's headers in a folder of their own, and Fedora does not.
    AC_CHECK_HEADER([libiberty/demangle.h], [demangle_h=libiberty/demangle.h], [demangle_h=demangle.h])
    KP_NEED([$demangle_h], [iberty], [cplus_demangle], [libiberty-dev])
    AC_DEFINE_UNQUOTED([LIBIBERTY_DEMANGLE_HEADER], [<$demangle_h>], [Where libiberty's demangle.h is.])
    KP_NEED([tracefs/tracefs.h], [tracefs], [tracefs_set_tracing_dir], [libtracefs-dev])
    KP_NEED([json-c/json.h], [json-c], [json_object_new_uint64], [libjson-c-dev])
    KP_NEED([yajl/yajl_gen.h], [yajl], [yajl_gen_config], [libyajl-dev])
    AC_CHECK_PROGS([ESBUILD], [esbuild])
    AS_IF([test -z "$ESBUILD"], [missing="$missing esbuild"])
    KP_NEED([curses.h], [ncursesw], [newterm], [libncurses-dev])
    KP_NEED([archive.h], [archive], [archive_write_add_filter_zstd], [libarchive-dev])
    KP_NEED([curl/curl.h], [curl], [curl_easy_init], [libcurl4-openssl-dev])
    AC_CHECK_HEADER([elfutils/debuginfod.h], [], [missing="$missing libdebuginfod-dev"])
    KP_NEED([dis-asm.h], [bfd], [bfd_init], [binutils-dev])
    AS_IF([test "$enable_multiarch" = no], [
        BFD_LIBS="-l:libopcodes.a -l:libbfd.a"
        AC_CHECK_LIB([sframe], [sframe_decode], [BFD_LIBS="$BFD_LIBS -l:libsframe.a"])
    ], [
        AC_CHECK_LIB([bfd-multiarch], [bfd_init],
            [BFD_LIBS="-lopcodes-multiarch -lbfd-multiarch"], [BFD_LIBS="-lopcodes -lbfd"])
    ])
    AC_CHECK_TYPE([fprintf_styled_ftype],
        [AC_DEFINE([HAVE_STYLED_DISASSEMBLER], [1], [init_disassemble_info() takes four arguments.])], [],
        [[#include <dis-asm.h>]])
])
AC_SUBST([BFD_LIBS])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([some things that kprof needs are missing. On Debian:

    sudo apt-get install$missing
])])

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [:],
    [AC_MSG_WARN([make check needs the Debian package libcmocka-dev; ./quickstart test installs all that it needs])])
AC_CHECK_PROGS([HELP2MAN], [help2man])
AC_CHECK_PROGS([LOWDOWN], [lowdown])
AS_IF([test -z "$HELP2MAN" || test -z "$LOWDOWN"],
    [AC_MSG_WARN([there will be no man pages without the Debian packages help2man and lowdown])])
AM_CONDITIONAL([MANPAGES], [test -n "$HELP2MAN" && test -n "$LOWDOWN" && test "$cross_compiling" = no])

AC_CONFIG_FILES([Makefile libkprof/kprof.pc])
AC_OUTPUT
