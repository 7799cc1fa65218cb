lib_LTLIBRARIES = libkprof.la
libkprof_la_SOURCES = libkprof/kprof.c libop/control/socket.c
libkprof_la_CFLAGS = $(AM_CFLAGS)
libkprof_la_LDFLAGS = -version-info 1:0:1 -export-symbols-regex '^kp_(pause|resume|mark|snapshot|dump)$$'
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libkprof/kprof.pc
include_HEADERS = include/kprof.h include/kprof_driver.h
