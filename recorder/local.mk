# The recorder for boards: `make recorder` links it from the objects of the daemon and of the trace.
RECORDER_CODE = recorder/main.c \
	recorder/agent.c recorder/agent.h \
	recorder/control.c recorder/control.h \
	recorder/errands.c recorder/errands.h
recordersdir = $(exec_prefix)/lib/kprof
EXTRA_DIST += recorder/cross-build recorder/debian.bash

if RECORDER
RECORDER_FILE = recorders/kprof-recorder-$(RECORDER_ARCH)
# Not through libtool, which has its own idea of -static.
STATIC_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections

noinst_PROGRAMS = recorder/whole recorder/unpack
recorder_whole_SOURCES = $(RECORDER_CODE) recorder/absent.c $(kprofd_SOURCES)
recorder_whole_LDADD = libtrace.a libdaemon.a librecord.a $(RECORDER_LIBS)
recorder_whole_LINK = $(STATIC_LINK) -Wl,--wrap=main -o $@
recorder_unpack_SOURCES = recorder/unpack.c recorder/tiny_libc.c recorder/tiny_libc.h
recorder_unpack_LDADD = -llzma -lgcc
recorder_unpack_LINK = $(STATIC_LINK) -nodefaultlibs -o $@

recorder/whole.lzma: recorder/whole$(EXEEXT)
	$(AM_V_GEN)$(XZ) --format=lzma --lzma1=preset=6,dict=2MiB <$< >$@.new && mv $@.new $@
recorder/unpack.$(OBJEXT): recorder/whole.lzma
$(RECORDER_FILE): recorder/unpack$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) recorders && cp $< $@
CLEANFILES += recorder/whole.lzma $(RECORDER_FILE)

all-local: $(RECORDER_FILE)
endif

recorder: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(RECORDER_FILE)

# With those that ./quickstart recorder has built for other machines. No strip here could read them.
install-exec-local:
	for file in recorders/kprof-recorder-*; do [ ! -f "$$file" ] || \
		{ $(MKDIR_P) "$(DESTDIR)$(recordersdir)" && $(INSTALL_SCRIPT) "$$file" "$(DESTDIR)$(recordersdir)"; } || exit; done

uninstall-recorders:
	rm -f "$(DESTDIR)$(recordersdir)"/kprof-recorder-*
uninstall-local: uninstall-recorders
.PHONY: recorder uninstall-recorders
