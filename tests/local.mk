AM_CPPFLAGS += -I$(srcdir)/tests

check_PROGRAMS = tests/helpers/cycle tests/helpers/bpf_spin
tests_helpers_cycle_LDADD =
tests_helpers_bpf_spin_LDADD = -lbpf

if REPORTS
check_LIBRARIES = tests/libstage.a
tests_libstage_a_SOURCES = tests/helpers/stage.c tests/helpers/stage.h tests/fuzz/targets.c \
	tests/fuzz/targets.h tests/unit/unit.h
STAGE_LIBS = tests/libstage.a libdaemon.a $(REPORT_LIBS) -lbpf -lpthread
UNIT_LIBS = $(STAGE_LIBS) -lcmocka

check_PROGRAMS += tests/helpers/replay tests/helpers/flood tests/bench/turns
tests_helpers_replay_LDADD = $(STAGE_LIBS)
tests_helpers_flood_LDADD = $(STAGE_LIBS)
tests_bench_turns_LDADD = $(DAEMON_LIBS)

check_PROGRAMS += tests/unit/event_test tests/unit/parsers_test tests/unit/recorder_test \
	tests/unit/store_test tests/unit/tally_test tests/unit/text_test
tests_unit_event_test_LDADD = $(UNIT_LIBS)
tests_unit_parsers_test_LDADD = $(UNIT_LIBS)
tests_unit_recorder_test_LDADD = $(UNIT_LIBS)
tests_unit_store_test_LDADD = $(UNIT_LIBS)
tests_unit_tally_test_LDADD = $(UNIT_LIBS)
tests_unit_text_test_LDADD = $(UNIT_LIBS)

EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_LDADD = $(STAGE_LIBS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

check-local:
	$(srcdir)/tests/run . unit cli

bench: test-programs
	$(srcdir)/tests/bench/run . $(BENCH)
endif

test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)
.PHONY: test-programs bench

EXTRA_DIST += tests/run tests/common.bash tests/lint.bats tests/cli tests/guest tests/full tests/drivers \
	tests/formats tests/fuzz/run tests/bench/run tests/bench/soak tests/helpers/faults.c tests/helpers/spin.c \
	tests/helpers/steered.c tests/helpers/pyroscope.py

clean-local:
	rm -rf test-logs
