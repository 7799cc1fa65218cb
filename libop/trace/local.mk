include libop/trace/ftrace/local.mk
include libop/trace/count/local.mk
include libop/trace/target/local.mk
include libop/trace/result/local.mk

libtrace_a_SOURCES += \
	libop/base/json_writer.c libop/base/json_writer.h \
	libop/trace/conclusion.c libop/trace/conclusion.h \
	libop/trace/event.h \
	libop/trace/request.c libop/trace/request.h \
	libop/trace/setup.c libop/trace/setup.h \
	libop/trace/summary.c libop/trace/summary.h \
	libop/trace/tasks.c libop/trace/tasks.h \
	libop/trace/trace.c libop/trace/trace.h

UNIT_TESTS += tests/unit/calls_result_test tests/unit/tally_test tests/unit/trace_test
