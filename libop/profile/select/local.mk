libreport_a_SOURCES += \
	libop/profile/select/build_samples.c libop/profile/select/build_samples.h \
	libop/profile/select/command_words.c libop/profile/select/command_words.h \
	libop/profile/select/device_names.c libop/profile/select/device_names.h \
	libop/profile/select/excerpts.c libop/profile/select/excerpts.h \
	libop/profile/select/image_set.c libop/profile/select/image_set.h \
	libop/profile/select/journals.c libop/profile/select/journals.h \
	libop/profile/select/measure.c libop/profile/select/measure.h \
	libop/profile/select/query.h \
	libop/profile/select/reading.c libop/profile/select/reading.h \
	libop/profile/select/selection.c libop/profile/select/selection.h \
	libop/profile/select/session_set.c libop/profile/select/session_set.h \
	libop/profile/select/steps.c libop/profile/select/steps.h \
	libop/profile/select/symbol_filter.c libop/profile/select/symbol_filter.h \
	libop/profile/select/time_of_day.c libop/profile/select/time_of_day.h \
	libop/profile/select/time_ranges.c libop/profile/select/time_ranges.h
