libreport_a_SOURCES += \
	libop/profile/query/attribution.c libop/profile/query/attribution.h \
	libop/profile/query/call_graph.c libop/profile/query/call_graph.h \
	libop/profile/query/call_tree.c libop/profile/query/call_tree.h \
	libop/profile/query/devices.c libop/profile/query/devices.h \
	libop/profile/query/places.c libop/profile/query/places.h \
	libop/profile/query/requests.c libop/profile/query/requests.h \
	libop/profile/query/spans.c libop/profile/query/spans.h \
	libop/profile/query/symbolizer.c libop/profile/query/symbolizer.h \
	libop/profile/query/totals.c libop/profile/query/totals.h
