/* A table under its header, in the format and at the place that the command line asks for. */
#ifndef KP_RENDER_REPORT_H
#define KP_RENDER_REPORT_H

#include "render/output.h"
#include "view/header.h"
#include "view/table.h"

/* It borrows all that it points to. A zeroed one is text on stdout. */
struct kp_report_options {
    enum kp_output_format format;
    char *path; /* -o: the file is left alone until there are rows to put in it */
    bool no_header;
    const struct kp_notes *notes; /* hears what the format has no place for */
};

/* A table alone, as text or CSV. */
void kp_table_write(FILE *out, const struct kp_table *table, enum kp_output_format format,
                    bool titles);
/* CSV has no place for the header's notes, so they go to the options' listener. */
void kp_report_write(FILE *out, const struct kp_header *header, const struct kp_table *table,
                     const struct kp_report_options *options);
/* Makes the profile's header, opens the output, writes the report and closes it. */
KP_RESULT kp_report_deliver(const struct kp_profile *profile, const struct kp_table *table,
                            const struct kp_report_options *options);

#endif
