libreport_a_SOURCES += \
	libop/view/calls/calls.c libop/view/calls/calls.h \
	libop/view/calls/slow_calls.c libop/view/calls/slow_calls.h
