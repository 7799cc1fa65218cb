#include "view/measures/memory.h"

#include "view/figures.h"

static void list_losses(const struct kp_profile *profile, enum kp_stack_kind kind,
                        struct kp_strings *lines)
{
    uint64_t allocations = kp_profile_counter(profile, kp_detail_of(kind, KP_ALLOCATED)->lost);
    uint64_t frees = kp_profile_counter(profile, kp_detail_of(kind, KP_FREED)->lost);

    if (allocations)
        kp_vec_push(
            lines,
            kp_format(
                "%ju allocation%s could not be followed, so the counts are low by up to that many",
                (uintmax_t)allocations, kp_plural(allocations)));
    if (frees)
        kp_vec_push(
            lines,
            kp_format("%ju free%s lost, so up to that many allocations seem live and are not",
                      (uintmax_t)frees, kp_plural_were(frees)));
}

static void find_leak(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place)
{
    if (!place->leaked.count)
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, "leak", symbolizer, place);
    uint64_t lost_frees = kp_profile_counter(symbolizer->profile, KP_LOST_FREES);
    bool is_certain = place->leaked.count > lost_frees;
    struct kp_buf text = {0};

    kp_buf_printf(&text,
                  "It %s %ju byte%s: %ju of its %ju allocation%s here %s still live after rmmod",
                  is_certain ? "leaked" : "may have leaked", (uintmax_t)place->leaked.weight,
                  kp_plural(place->leaked.weight), (uintmax_t)place->leaked.count,
                  (uintmax_t)place->amount.count, kp_plural(place->amount.count),
                  place->leaked.count == 1 ? "was" : "were");
    if (!is_certain)
        kp_buf_printf(&text, "; %ju free%s lost, which could explain that", (uintmax_t)lost_frees,
                      kp_plural_were(lost_frees));
    kp_buf_puts(&text, ".");
    finding->bytes = place->leaked.weight;
    finding->suspect = is_certain;
    finding->in_doubt = !is_certain;
    finding->text = kp_buf_text(&text);
}

const struct kp_measure_view kp_memory_view = {.list_losses = list_losses, .find = find_leak};
