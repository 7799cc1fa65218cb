libreport_a_SOURCES += \
	libop/view/diff/comparison.c libop/view/diff/comparison.h \
	libop/view/diff/difference.c libop/view/diff/difference.h \
	libop/view/diff/figure.c libop/view/diff/figure.h \
	libop/view/diff/gate.c libop/view/diff/gate.h \
	libop/view/diff/risen_line.c libop/view/diff/risen_line.h
