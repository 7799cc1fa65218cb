libreport_a_SOURCES += \
	libop/view/diff/comparison.c libop/view/diff/comparison.h \
	libop/view/diff/difference.c libop/view/diff/difference.h
