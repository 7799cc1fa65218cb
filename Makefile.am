ACLOCAL_AMFLAGS = -I build-aux

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wundef -Wno-missing-field-initializers
if WERROR
WARNINGS += -Werror
endif
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/libop -I$(srcdir)/include
AM_CFLAGS = -std=gnu11 $(WARNINGS)
AM_CCASFLAGS = -Wa,-I$(srcdir)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

# Each folder's local.mk adds its sources, and the unit tests for them, to these.
bin_PROGRAMS =
UNIT_TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =

# libop is three archives, so that the daemon cannot come to link the layers that parse DWARF.
noinst_LIBRARIES = librecord.a libdaemon.a
librecord_a_SOURCES =
libdaemon_a_SOURCES =
RECORD_LIBS = librecord.a -lpopt -lelf -lzstd -llzma -lz -lpfm -ltraceevent -lutf8proc
DAEMON_LIBS = libdaemon.a $(RECORD_LIBS) $(BPF_LIBS) -lcap -ltraceevent -lpthread
REPORT_LIBS = libreport.a libtrace.a $(RECORD_LIBS) -ltracefs $(BFD_LIBS) -liberty -ldw -ljson-c -larchive -lcurl \
	-ltraceevent $(BPF_LIBS) -lzstd -lz -lm -lpthread

include libop/base/local.mk
include libop/cli/local.mk
include libop/event/local.mk
include libop/kernel/local.mk
include libop/image/local.mk
include libop/modules/local.mk
include libop/store/local.mk
include libop/control/local.mk
include libop/board/local.mk
include libop/record/local.mk
if TRACE
noinst_LIBRARIES += libtrace.a
libtrace_a_SOURCES =
include libop/trace/local.mk
endif
if REPORTS
noinst_LIBRARIES += libreport.a
libreport_a_SOURCES =
# The part of the store that needs libarchive, which a recorder does without.
include libop/store/archive/local.mk
include libop/symbols/local.mk
include libop/profile/local.mk
include libop/view/local.mk
include libop/render/local.mk
include libop/action/local.mk
endif
include daemon/local.mk
include daemon/board/local.mk
include recorder/local.mk
include utils/local.mk
include libkprof/local.mk
include data/local.mk
include tests/local.mk
