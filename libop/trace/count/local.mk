libtrace_a_SOURCES += \
	libop/trace/count/call_stack.c libop/trace/count/call_stack.h \
	libop/trace/count/call_tree.c libop/trace/count/call_tree.h \
	libop/trace/count/histogram.c libop/trace/count/histogram.h \
	libop/trace/count/slow_log.c libop/trace/count/slow_log.h \
	libop/trace/count/tally.c libop/trace/count/tally.h
