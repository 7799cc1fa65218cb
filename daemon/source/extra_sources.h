/*
 * The sources of the kinds of record that an option asks for, such as --waits. Where the kernel
 * lacks a mechanism, a note says so and sampling goes on; the run tells what was really recorded.
 */
#ifndef KP_DAEMON_SOURCE_EXTRA_SOURCES_H
#define KP_DAEMON_SOURCE_EXTRA_SOURCES_H

#include "daemon/source/source.h"

void extra_sources_add(const struct source_request *request);

#endif
