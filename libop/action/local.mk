libreport_a_SOURCES += \
	libop/action/archive.c libop/action/archive.h \
	libop/action/board_calls.c libop/action/board_calls.h \
	libop/action/http.c libop/action/http.h \
	libop/action/machine_checks.c libop/action/machine_checks.h \
	libop/action/own_daemon.c libop/action/own_daemon.h \
	libop/action/push.c libop/action/push.h \
	libop/action/pyroscope.c libop/action/pyroscope.h \
	libop/action/repair.c libop/action/repair.h \
	libop/action/top.c libop/action/top.h \
	libop/action/turns.c libop/action/turns.h
