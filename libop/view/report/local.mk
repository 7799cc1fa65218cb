libreport_a_SOURCES += \
	libop/view/report/annotation.c libop/view/report/annotation.h \
	libop/view/report/flat.c libop/view/report/flat.h \
	libop/view/report/graph.c libop/view/report/graph.h \
	libop/view/report/histogram.c libop/view/report/histogram.h \
	libop/view/report/leaders.c libop/view/report/leaders.h \
	libop/view/report/listing.c libop/view/report/listing.h \
	libop/view/report/places.c libop/view/report/places.h \
	libop/view/report/tree.c libop/view/report/tree.h
