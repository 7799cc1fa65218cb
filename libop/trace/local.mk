include libop/trace/ftrace/local.mk
include libop/trace/count/local.mk
include libop/trace/target/local.mk
include libop/trace/result/local.mk

libreport_a_SOURCES += \
	libop/trace/conclusion.c libop/trace/conclusion.h \
	libop/trace/event.h \
	libop/trace/run.c libop/trace/run.h \
	libop/trace/setup.c libop/trace/setup.h \
	libop/trace/summary.c libop/trace/summary.h \
	libop/trace/tasks.c libop/trace/tasks.h

UNIT_TESTS += tests/unit/calls_result_test tests/unit/tally_test tests/unit/trace_test

EXTRA_DIST += libop/trace/target/load_watcher.bpf.c
if BPF
BUILT_SOURCES += libop/trace/target/load_watcher.skel.h
CLEANFILES += libop/trace/target/load_watcher.skel.h libop/trace/target/load_watcher.bpf.o

# bpftool's code is not held to the project's warnings.
libop/trace/target/load_watcher.skel.h: libop/trace/target/load_watcher.bpf.c libop/trace/target/load_record.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) -target bpf -O2 -g -Wall -Wextra \
		$(filter -Werror,$(WARNINGS)) -fdebug-prefix-map=$(abs_builddir)=. \
		-idirafter /usr/include/$(BUILD_MULTIARCH) -c $< -o $(@:.skel.h=.bpf.o) && \
	{ echo '#pragma GCC system_header' && $(BPFTOOL) gen skeleton $(@:.skel.h=.bpf.o); } >$@.new && mv $@.new $@
endif
