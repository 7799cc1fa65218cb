libreport_a_SOURCES += \
	libop/view/stalls/activity.c libop/view/stalls/activity.h \
	libop/view/stalls/causes.c libop/view/stalls/causes.h \
	libop/view/stalls/lanes.c libop/view/stalls/lanes.h \
	libop/view/stalls/meanwhile.c libop/view/stalls/meanwhile.h \
	libop/view/stalls/narrator.c libop/view/stalls/narrator.h \
	libop/view/stalls/stalls.c libop/view/stalls/stalls.h \
	libop/view/stalls/story.c libop/view/stalls/story.h
