librecord_a_SOURCES += \
	libop/cli/command.c libop/cli/command.h \
	libop/cli/config_text.c libop/cli/config_text.h \
	libop/cli/job.c libop/cli/job.h \
	libop/cli/options.c libop/cli/options.h \
	libop/cli/perf_habits.c libop/cli/perf_habits.h \
	libop/cli/progress.c libop/cli/progress.h \
	libop/cli/session_dir.c libop/cli/session_dir.h \
	libop/cli/terminal.c libop/cli/terminal.h
