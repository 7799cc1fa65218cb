libreport_a_SOURCES += \
	libop/profile/load/block_loader.c libop/profile/load/block_loader.h \
	libop/profile/load/causes.c libop/profile/load/causes.h \
	libop/profile/load/builtin_runs.c libop/profile/load/builtin_runs.h \
	libop/profile/load/diagnosis.c libop/profile/load/diagnosis.h \
	libop/profile/load/event_columns.c libop/profile/load/event_columns.h \
	libop/profile/load/kept_stalls.c libop/profile/load/kept_stalls.h \
	libop/profile/load/known_stacks.c libop/profile/load/known_stacks.h \
	libop/profile/load/loader.c libop/profile/load/loader.h \
	libop/profile/load/needed_files.c libop/profile/load/needed_files.h \
	libop/profile/load/preloader.c libop/profile/load/preloader.h \
	libop/profile/load/profile_index.c libop/profile/load/profile_index.h \
	libop/profile/load/rate_steps.c libop/profile/load/rate_steps.h \
	libop/profile/load/row_filter.c libop/profile/load/row_filter.h \
	libop/profile/load/skid.c libop/profile/load/skid.h \
	libop/profile/load/user_stacks.c libop/profile/load/user_stacks.h
