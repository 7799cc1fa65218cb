include libop/view/report/local.mk
include libop/view/diff/local.mk
include libop/view/calls/local.mk
include libop/view/doctor/local.mk
include libop/view/findings/local.mk
include libop/view/measures/local.mk
include libop/view/page/local.mk
include libop/view/stalls/local.mk

libreport_a_SOURCES += \
	libop/view/columns.c libop/view/columns.h \
	libop/view/figures.c libop/view/figures.h \
	libop/view/header.c libop/view/header.h \
	libop/view/options.c libop/view/options.h \
	libop/view/table.c libop/view/table.h \
	libop/view/top.c libop/view/top.h
