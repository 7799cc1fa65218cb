check_PROGRAMS = tests/helpers/cycle tests/helpers/bpf_spin
tests_helpers_cycle_LDADD =
tests_helpers_bpf_spin_LDADD = -lbpf

.PHONY: test-programs
test-programs: all $(check_PROGRAMS)
