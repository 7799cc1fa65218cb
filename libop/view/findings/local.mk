libreport_a_SOURCES += \
	libop/view/findings/call_path.c libop/view/findings/call_path.h \
	libop/view/findings/code_flow.c libop/view/findings/code_flow.h \
	libop/view/findings/debug_cost.c libop/view/findings/debug_cost.h \
	libop/view/findings/ranking.c libop/view/findings/ranking.h \
	libop/view/findings/running_cost.c libop/view/findings/running_cost.h \
	libop/view/findings/verdict.c libop/view/findings/verdict.h \
	libop/view/findings/windows.c libop/view/findings/windows.h \
	libop/view/findings/calls.c libop/view/findings/calls.h \
	libop/view/findings/finding.c libop/view/findings/finding.h \
	libop/view/findings/handler.c libop/view/findings/handler.h \
	libop/view/findings/handler_facts.c libop/view/findings/handler_facts.h \
	libop/view/findings/places.c libop/view/findings/places.h \
	libop/view/findings/request.c libop/view/findings/request.h \
	libop/view/findings/running.c libop/view/findings/running.h \
	libop/view/findings/stall_leads.c libop/view/findings/stall_leads.h \
	libop/view/findings/storm.c libop/view/findings/storm.h \
	libop/view/findings/summary.c libop/view/findings/summary.h
