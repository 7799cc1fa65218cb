libreport_a_SOURCES += \
	libop/profile/compare/divisor.c libop/profile/compare/divisor.h \
	libop/profile/compare/denominator.c libop/profile/compare/denominator.h \
	libop/profile/compare/gate_rule.c libop/profile/compare/gate_rule.h \
	libop/profile/compare/mismatch.c libop/profile/compare/mismatch.h \
	libop/profile/compare/sides.c libop/profile/compare/sides.h \
	libop/profile/compare/statistics.c libop/profile/compare/statistics.h
