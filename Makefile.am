ACLOCAL_AMFLAGS = -I build-aux

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wundef -Wno-missing-field-initializers
if WERROR
WARNINGS += -Werror
endif
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/libop -I$(srcdir)/utils \
	-I$(srcdir)/include
AM_CFLAGS = -std=gnu11 $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

# libop is two archives, so that the daemon cannot come to link the layers that parse DWARF.
noinst_LIBRARIES = librecord.a libdaemon.a
librecord_a_SOURCES = \
	libop/base/bytes.c libop/base/bytes.h libop/base/cli.c libop/base/cli.h libop/base/clock.c \
	libop/base/clock.h libop/base/dir.c libop/base/error.c libop/base/error.h \
	libop/base/file.c libop/base/file.h libop/base/index.c libop/base/index.h \
	libop/base/memory.c libop/base/memory.h libop/base/text.c libop/base/text.h \
	libop/base/vec.c libop/base/vec.h libop/event/event.c libop/event/event.h \
	libop/event/host.c libop/event/names.c libop/image/elf_file.c libop/image/elf_file.h \
	libop/image/image.c libop/image/image.h libop/image/proc_text.c libop/image/proc_text.h \
	libop/image/search.c libop/image/search.h libop/image/symtab.c libop/image/symtab.h \
	libop/image/unpack.c libop/image/unpack.h libop/store/batch.c libop/store/batch.h \
	libop/store/block.c libop/store/block.h libop/store/block_codec.c libop/store/calls_file.c \
	libop/store/calls_file.h libop/store/control.c libop/store/control.h libop/store/frame.c \
	libop/store/frame.h libop/store/journal.c libop/store/journal.h libop/store/kept.c \
	libop/store/kept.h libop/store/manifest.c libop/store/manifest.h libop/store/paths.c \
	libop/store/paths.h libop/store/retention.c \
	libop/store/retention.h libop/store/session.c libop/store/session.h libop/store/writer.c \
	libop/store/writer.h
libdaemon_a_SOURCES = daemon/binaries.c daemon/binaries.h daemon/daemon.h daemon/decode.c \
	daemon/drain.c daemon/keeper.c daemon/keeper.h daemon/kernel_map.c daemon/kernel_map.h \
	daemon/landmarks.c daemon/landmarks.h daemon/loop.c daemon/module_symbols.c daemon/options.c \
	daemon/options.h daemon/recorder.c daemon/recorder.h daemon/records.h daemon/repeats.c \
	daemon/repeats.h daemon/requests.c daemon/ring.c daemon/ring.h daemon/sampler.c \
	daemon/sampler.h daemon/scribe.c daemon/scribe.h daemon/server.c daemon/sessions.c \
	daemon/setup.c daemon/setup.h daemon/stack.c daemon/stack.h daemon/tasks.c daemon/tasks.h \
	daemon/timeline.c daemon/timeline.h daemon/traffic.c daemon/traffic.h daemon/uevents.c \
	daemon/watcher.h daemon/watcher_bpf.c daemon/watcher_sysfs.c daemon/bpf/embed.S
RECORD_LIBS = librecord.a -lpopt -lelf -lzstd -llzma -lz -lpfm
DAEMON_LIBS = libdaemon.a $(RECORD_LIBS) -lbpf -lcap -lpthread

bin_PROGRAMS = kprofd kp_start kp_dump kp_stop kp_status kp_control kp_events
CLIENT = utils/client.c utils/client.h
LDADD = $(RECORD_LIBS)
kprofd_SOURCES = daemon/main.c
kprofd_LDADD = $(DAEMON_LIBS)
kp_start_SOURCES = utils/kp_start.c $(CLIENT)
kp_start_LDADD = $(DAEMON_LIBS)
kp_dump_SOURCES = utils/kp_dump.c $(CLIENT)
kp_stop_SOURCES = utils/kp_stop.c $(CLIENT)
kp_status_SOURCES = utils/kp_status.c $(CLIENT)
kp_control_SOURCES = utils/kp_control.c $(CLIENT)
kp_events_SOURCES = utils/kp_events.c

WATCHER_FILES = daemon/bpf/watch.bpf.c daemon/bpf/watch.h daemon/bpf/kernel_types.h
daemon/bpf/watch.bpf.o: $(WATCHER_FILES)
	$(AM_V_CC)$(MKDIR_P) daemon/bpf && $(CLANG) -target bpf -O2 -g -Wall -Wextra \
		$(filter -Werror,$(WARNINGS)) -fdebug-prefix-map=$(abs_builddir)=. \
		-idirafter /usr/include/$(BUILD_MULTIARCH) -c $(srcdir)/daemon/bpf/watch.bpf.c -o $@
daemon/bpf/embed.$(OBJEXT): daemon/bpf/watch.bpf.o

lib_LTLIBRARIES = libkprof.la
libkprof_la_SOURCES = libkprof/kprof.c libop/store/control.c
libkprof_la_CFLAGS = $(AM_CFLAGS)
libkprof_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^kp_(pause|resume|mark|dump)$$'
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libkprof/kprof.pc
include_HEADERS = include/kprof.h include/kprof_driver.h
EXTRA_DIST = $(WATCHER_FILES) events/portable.def events/models.def
CLEANFILES = daemon/bpf/watch.bpf.o

if REPORTS
noinst_LIBRARIES += libreport.a
libreport_a_SOURCES = \
	libop/profile/calls.c libop/profile/calls.h libop/profile/choosing.c \
	libop/profile/diagnosis.c libop/profile/difference.c libop/profile/difference.h \
	libop/profile/exposure.c libop/profile/exposure.h \
	libop/profile/naming.c libop/profile/opening.c libop/profile/profile.c \
	libop/profile/profile.h libop/profile/ranges.c libop/profile/reading.c \
	libop/profile/selection.c \
	libop/profile/selection.h libop/profile/totals.c libop/profile/totals.h \
	libop/store/bundle.c libop/store/bundle.h libop/symbols/bfd_symbols.c \
	libop/symbols/binary.c libop/symbols/binary.h libop/symbols/decoder.c \
	libop/symbols/decoder.h libop/symbols/disassemble.c libop/symbols/finder.c \
	libop/symbols/finder.h libop/symbols/lines.c libop/symbols/sources.c \
	libop/symbols/sources.h libop/trace/calls_run.c libop/trace/calls_run.h \
	libop/trace/live_symbols.c libop/trace/live_symbols.h libop/trace/steps.c \
	libop/trace/tally.c libop/trace/tally.h libop/trace/tracer.c libop/trace/tracer.h \
	utils/output/callgrind.c utils/output/calls.h utils/output/calls_document.c \
	utils/output/calls_text.c utils/output/cells.c utils/output/csv.c utils/output/diff.c \
	utils/output/export.h utils/output/flat.c utils/output/folded.c utils/output/graph.c \
	utils/output/header.c utils/output/html.c utils/output/json.c utils/output/listing.c \
	utils/output/listing.h utils/output/output.c utils/output/output.h \
	utils/output/page_assets.S utils/output/pprof.c utils/output/report.h utils/output/sheet.c \
	utils/output/sheet.h utils/output/tree.c
REPORT_LIBS = libreport.a librecord.a $(BFD_LIBS) -liberty -ldw -ljson-c -larchive $(RECORD_LIBS) -lm

bin_PROGRAMS += kp_report kp_annotate kp_diff kp_doctor kp_record kp_archive kp_export kp_push \
	kp_calls
JOB = utils/job.c utils/job.h $(CLIENT)
kp_report_SOURCES = utils/kp_report.c
kp_report_LDADD = $(REPORT_LIBS)
kp_annotate_SOURCES = utils/kp_annotate.c
kp_annotate_LDADD = $(REPORT_LIBS)
kp_diff_SOURCES = utils/kp_diff.c
kp_diff_LDADD = $(REPORT_LIBS)
kp_doctor_SOURCES = utils/kp_doctor.c $(CLIENT)
kp_doctor_LDADD = $(REPORT_LIBS)
kp_record_SOURCES = utils/kp_record.c $(JOB)
kp_record_LDADD = libdaemon.a $(REPORT_LIBS)
kp_archive_SOURCES = utils/kp_archive.c
kp_archive_LDADD = $(REPORT_LIBS)
kp_export_SOURCES = utils/kp_export.c
kp_export_LDADD = $(REPORT_LIBS)
kp_push_SOURCES = utils/kp_push.c utils/http.c utils/http.h
kp_push_LDADD = $(REPORT_LIBS) -lcurl
kp_calls_SOURCES = utils/kp_calls.c $(JOB)
kp_calls_LDADD = $(REPORT_LIBS) -ltraceevent
endif

PAGE_FILES = utils/output/page/page.html utils/output/page/page.css utils/output/page/page.js
AM_CCASFLAGS = -Wa,-I$(srcdir)
utils/output/page_assets.$(OBJEXT): $(PAGE_FILES)
EXTRA_DIST += $(PAGE_FILES)

include data/local.mk
include tests/local.mk
