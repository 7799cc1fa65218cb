/* The BPF programs that are loaded: the daemon's own, and those of others. */
#ifndef KP_DAEMON_SOURCE_BPF_PROGRAMS_H
#define KP_DAEMON_SOURCE_BPF_PROGRAMS_H

#include "daemon/source/source.h"

#ifdef HAVE_BPF
/*
 * Gives the recorder the programs that are loaded already, whose code lies among the modules'.
 * perf's records tell of later ones.
 */
void bpf_programs_scan(const struct sources *sources);
#else
#define bpf_programs_scan(sources) ((void)(sources))
#endif

#endif
