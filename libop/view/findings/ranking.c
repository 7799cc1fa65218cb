#include "view/findings/ranking.h"

enum {
    LEAKS_IN_FRONT = 2,
    LARGEST_EFFECT = 10 /* times its cause */
};

static int compare_findings(const void *left, const void *right)
{
    const struct kp_finding *a = left, *b = right;

    if (a->suspect != b->suspect)
        return KP_COMPARE(b->suspect, a->suspect);
    if (a->is_of_others != b->is_of_others)
        return KP_COMPARE(a->is_of_others, b->is_of_others);
    if (!a->suspect && !a->bytes != !b->bytes)
        return KP_COMPARE(a->bytes, b->bytes);
    if (a->bytes != b->bytes)
        return KP_COMPARE(b->bytes, a->bytes);
    if (a->time != b->time)
        return KP_COMPARE(b->time, a->time);
    if (!kp_equal(a->symbol, b->symbol))
        return strcmp(a->symbol, b->symbol);
    return strcmp(a->text, b->text);
}

static void move_finding(struct kp_findings *findings, size_t from, size_t to)
{
    struct kp_finding moved = findings->at[from];

    if (from < to)
        memmove(&findings->at[from], &findings->at[from + 1], (to - from) * sizeof moved);
    else
        memmove(&findings->at[to + 1], &findings->at[to], (from - to) * sizeof moved);
    findings->at[to] = moved;
}

/* Of the findings from `first` up to `end`, the largest cause goes before its likely effects. */
static void bring_cause_forward(struct kp_findings *findings, size_t first, size_t end)
{
    size_t cause = first;

    while (cause < end && findings->at[cause].is_effect)
        cause++;
    if (cause == end)
        return;
    while (first < cause && findings->at[first].time / LARGEST_EFFECT > findings->at[cause].time)
        first++;
    move_finding(findings, cause, first);
}

static void complete_text(struct kp_finding *finding)
{
    struct kp_buf text = {0};

    kp_buf_puts(&text, finding->text);
    if (finding->per_count && !finding->in_doubt)
        kp_buf_printf(&text, " That is %s for each %s%s%s%s.",
                      kp_duration_text((double)finding->time / (double)finding->per_count).text,
                      finding->per, *finding->per_device ? " of " : "", finding->per_device,
                      kp_equal(finding->per, "packet") ? ", in or out" : "");
    if (finding->effect)
        kp_buf_printf(&text, " %s", finding->effect);
    if (finding->is_set_up)
        kp_buf_puts(&text, " That was while a device was set up or taken down.");
    else if (finding->remark)
        kp_buf_printf(&text, " %s", finding->remark);
    kp_replace_string(&finding->text, kp_buf_text(&text));
}

size_t kp_findings_count_suspects(const struct kp_findings *findings)
{
    size_t count = 0;

    KP_EACH(finding, findings)
        count += finding->suspect;
    return count;
}

/* Requests that were late are no second suspect, if a wait of their driver has held most of that
 * up. */
static void excuse_late_requests(struct kp_findings *findings, const struct kp_finding *cause)
{
    KP_EACH(late, findings) {
        if (!kp_equal(late->kind, "request") || !late->is_effect ||
            !kp_equal(late->image, cause->image) || cause->held_io < late->time / 2)
            continue;
        late->suspect = false;
        late->is_of_others = true;
        late->remark = "A wait among the suspects explains most of that.";
    }
}

void kp_findings_rank(struct kp_findings *findings)
{
    KP_EACH(finding, findings)
        if (finding->suspect && finding->held_io)
            excuse_late_requests(findings, finding);
    size_t suspects = kp_findings_count_suspects(findings), leaks = 0;

    kp_vec_sort(findings, compare_findings);
    KP_EACH(finding, findings) {
        leaks += finding->suspect && finding->bytes;
        complete_text(finding);
    }
    bring_cause_forward(findings, leaks, suspects);
    bring_cause_forward(findings, suspects, findings->count);
    for (; leaks > LEAKS_IN_FRONT; leaks--)
        move_finding(findings, LEAKS_IN_FRONT, suspects - 1);
}
