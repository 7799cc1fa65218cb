libreport_a_SOURCES += \
	libop/view/page/dataset.c libop/view/page/dataset.h \
	libop/view/page/diff_page.c libop/view/page/diff_page.h \
	libop/view/page/page.c libop/view/page/page.h \
	libop/view/page/stall_pages.c libop/view/page/stall_pages.h \
	libop/view/page/time_axis.c libop/view/page/time_axis.h
