/*
 * Where the BPF programs for requests find the members of structs that belong to modules: those of
 * usbcore and scsi_mod, and each bus's struct of a driver. Such a module may be loaded after the
 * programs are, so CO-RE cannot do it.
 *
 *     if (request_layouts_are_stale(&layouts))
 *         request_layouts_read(&layouts);      takes milliseconds, on any thread
 */
#ifndef KP_DAEMON_SOURCE_REQUEST_LAYOUTS_H
#define KP_DAEMON_SOURCE_REQUEST_LAYOUTS_H

#include <bpf/btf.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/source/spans.h"

/* A plain value. A zeroed one knows nothing. */
struct request_layouts {
    __u32 members[SPAN_MEMBERS];
    struct span_bus buses[SPAN_BUSES];
    bool has_usb;    /* all the members that URBs need are known */
    uint64_t source; /* stands for the modules that were there, */
    uint64_t usb;    /* and this for usbcore alone */
};

/* Whether one of those modules has come or gone. */
bool request_layouts_are_stale(const struct request_layouts *layouts);
/* `kernel` is its BTF. */
void request_layouts_read(struct request_layouts *layouts, struct btf *kernel);

#endif
