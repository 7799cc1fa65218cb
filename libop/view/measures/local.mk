libreport_a_SOURCES += \
	libop/view/measures/builtin_gaps.c libop/view/measures/builtin_gaps.h \
	libop/view/measures/drops.c libop/view/measures/drops.h \
	libop/view/measures/requests.c libop/view/measures/requests.h \
	libop/view/measures/growth.c libop/view/measures/growth.h \
	libop/view/measures/imports.c libop/view/measures/imports.h \
	libop/view/measures/interrupts.c libop/view/measures/interrupts.h \
	libop/view/measures/irqs_off.c libop/view/measures/irqs_off.h \
	libop/view/measures/measure_view.c libop/view/measures/measure_view.h \
	libop/view/measures/memory.c libop/view/measures/memory.h \
	libop/view/measures/plain.c libop/view/measures/plain.h \
	libop/view/measures/queue_delays.c libop/view/measures/queue_delays.h \
	libop/view/measures/wait_chains.c libop/view/measures/wait_chains.h \
	libop/view/measures/waiting.c libop/view/measures/waiting.h \
	libop/view/measures/waits.c libop/view/measures/waits.h \
	libop/view/measures/work.c libop/view/measures/work.h
