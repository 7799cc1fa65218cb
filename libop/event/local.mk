librecord_a_SOURCES += \
	libop/event/cpu.c libop/event/cpu.h \
	libop/event/definition.c libop/event/definition.h \
	libop/event/event.c libop/event/event.h \
	libop/event/kprobe.c libop/event/kprobe.h \
	libop/event/names.c libop/event/names.h \
	libop/event/perf_ring.c libop/event/perf_ring.h \
	libop/event/pmu.c libop/event/pmu.h \
	libop/event/portable.c libop/event/portable.h \
	libop/event/probe.c libop/event/probe.h \
	libop/event/tracepoint.c libop/event/tracepoint.h

EXTRA_DIST += events/portable.def events/models.def
UNIT_TESTS += tests/unit/event_test
EXTRA_DIST += tests/helpers/fake_pmu.c
