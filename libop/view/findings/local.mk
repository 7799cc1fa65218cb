libreport_a_SOURCES += \
	libop/view/findings/calls.c libop/view/findings/calls.h \
	libop/view/findings/finding.c libop/view/findings/finding.h \
	libop/view/findings/places.c libop/view/findings/places.h \
	libop/view/findings/running.c libop/view/findings/running.h \
	libop/view/findings/summary.c libop/view/findings/summary.h
