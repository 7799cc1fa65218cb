#include "view/findings/verdict.h"

static void put_list(struct kp_buf *text, const struct kp_strings *items)
{
    for (size_t i = 0; i < items->count; i++) {
        if (i)
            kp_buf_puts(text, i + 1 < items->count ? ", " : " and ");
        kp_buf_puts(text, items->at[i]);
    }
}

char *kp_verdict_text(const struct kp_findings *findings, uint64_t running,
                      const struct kp_strings *blind_to)
{
    size_t suspects = kp_findings_count_suspects(findings);
    struct kp_buf text = {0};

    if (suspects)
        return kp_format("%zu suspect%s, which a healthy driver does not have.", suspects,
                         kp_plural(suspects));
    if (blind_to->count) {
        kp_buf_puts(&text, "No suspects in what could be seen, but that leaves out ");
        put_list(&text, blind_to);
        kp_buf_puts(&text, ".");
    } else {
        kp_buf_puts(&text, "No suspects: nothing stands out from what a healthy driver does.");
    }
    if (!findings->count)
        kp_buf_printf(&text, " It ran for %s, and no place in it cost %s or more.",
                      kp_duration_text((double)running).text,
                      kp_duration_text((double)findings->least_time).text);
    return kp_buf_text(&text);
}
