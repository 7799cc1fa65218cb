libreport_a_SOURCES += \
	libop/view/doctor/check_list.c libop/view/doctor/check_list.h \
	libop/view/doctor/session_checks.c libop/view/doctor/session_checks.h
