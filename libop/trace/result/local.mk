libtrace_a_SOURCES += \
	libop/trace/result/remark.c libop/trace/result/remark.h \
	libop/trace/result/result.c libop/trace/result/result.h \
	libop/trace/result/stored.c libop/trace/result/stored.h
