AM_CPPFLAGS += -I$(srcdir)/tests
STAGE = tests/helpers/stage.c tests/helpers/stage.h

check_PROGRAMS = tests/helpers/cycle tests/helpers/bpf_spin
tests_helpers_cycle_LDADD =
tests_helpers_bpf_spin_LDADD = -lbpf

if REPORTS
check_PROGRAMS += tests/helpers/replay tests/helpers/flood
tests_helpers_replay_SOURCES = tests/helpers/replay.c $(STAGE)
tests_helpers_replay_LDADD = $(DAEMON_LIBS)
tests_helpers_flood_SOURCES = tests/helpers/flood.c $(STAGE)
tests_helpers_flood_LDADD = $(DAEMON_LIBS)
endif

.PHONY: test-programs
test-programs: all $(check_PROGRAMS)
