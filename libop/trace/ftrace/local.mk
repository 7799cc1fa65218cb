libtrace_a_SOURCES += \
	libop/trace/ftrace/buffers.c libop/trace/ftrace/buffers.h \
	libop/trace/ftrace/cost.c libop/trace/ftrace/cost.h \
	libop/trace/ftrace/decoder.c libop/trace/ftrace/decoder.h \
	libop/trace/ftrace/filter.c libop/trace/ftrace/filter.h \
	libop/trace/ftrace/instance.c libop/trace/ftrace/instance.h \
	libop/trace/ftrace/kernel_count.h \
	libop/trace/ftrace/probes.c libop/trace/ftrace/probes.h \
	libop/trace/ftrace/top_level.c libop/trace/ftrace/top_level.h \
	libop/trace/ftrace/tracefs.c libop/trace/ftrace/tracefs.h \
	libop/trace/ftrace/tracer.c libop/trace/ftrace/tracer.h
