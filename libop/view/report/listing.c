#include "view/report/listing.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "view/figures.h"

static const struct kp_location *location_of(const struct kp_profile *profile,
                                             const struct kp_total *row)
{
    return &profile->locations.at[row->key[KP_BY_ADDRESS]];
}

static int compare_addresses(const void *left, const void *right, void *profile)
{
    const struct kp_total *a = left, *b = right;

    if (a->key[KP_BY_SYMBOL] != b->key[KP_BY_SYMBOL])
        return KP_COMPARE(a->key[KP_BY_SYMBOL], b->key[KP_BY_SYMBOL]);
    return KP_COMPARE(location_of(profile, a)->offset, location_of(profile, b)->offset);
}

/* A function that both calls the selected code and is called by it counts as a callee. */
static enum kp_credit inclusive_credit(const struct kp_annotator *annotator)
{
    KP_AUTO_TOTALS struct kp_totals callees = {0};

    if (!annotator->outside)
        return KP_CREDIT_SELECTED;
    kp_totals_compute_credited(&callees, annotator->symbolizer, KP_BY(SYMBOL),
                               KP_CREDIT_WITH_CALLEES);
    kp_totals_filter(&callees, annotator->outside);
    return callees.rows.count ? KP_CREDIT_WITH_CALLEES : KP_CREDIT_WITH_CALLERS;
}

void kp_annotator_start(struct kp_annotator *annotator, struct kp_symbolizer *symbolizer)
{
    assert(!annotator->symbolizer);
    annotator->symbolizer = symbolizer;
    annotator->sources.finder = &symbolizer->finder;
    annotator->credit = kp_own_credit(symbolizer->profile);
    if (annotator->inclusive)
        annotator->credit = inclusive_credit(annotator);
    kp_totals_compute_credited(&annotator->addresses, symbolizer, KP_BY(ADDRESS),
                               annotator->credit);
    kp_vec_sort_with(&annotator->addresses.rows, compare_addresses, symbolizer->profile);
}

void kp_annotator_release(struct kp_annotator *annotator)
{
    kp_sources_release(&annotator->sources);
    kp_totals_release(&annotator->addresses);
}

static size_t addresses_of(const struct kp_annotator *annotator, uint32_t function,
                           const struct kp_total **first)
{
    size_t start = 0;

    if (function)
        start = kp_vec_count_up_to(&annotator->addresses.rows, key[KP_BY_SYMBOL], function - 1);

    *first = annotator->addresses.rows.at + start;
    return kp_vec_count_up_to(&annotator->addresses.rows, key[KP_BY_SYMBOL], function) - start;
}

void kp_listing_release(struct kp_listing *listing)
{
    KP_EACH(row, &listing->rows)
        free(row->text);
    kp_vec_release(&listing->rows);
    kp_vec_release(&listing->sums);
    kp_vec_release(&listing->hits);
}

/* Takes `text` over. */
static uint32_t add_row(const struct kp_annotator *annotator, struct kp_listing *listing,
                        enum kp_row_kind kind, char *text)
{
    uint32_t row =
        kp_vec_push(&listing->rows,
                    (struct kp_listing_row){.kind = kind, .sums = (uint32_t)listing->sums.count});

    listing->rows.at[row].text = text;
    for (size_t i = 0; i < annotator->addresses.profile->columns.count; i++)
        kp_vec_add(&listing->sums);
    return row;
}

static void credit(const struct kp_annotator *annotator, struct kp_listing *listing, uint32_t row,
                   const struct kp_total *address)
{
    assert(row < listing->rows.count);
    kp_vec_push(&listing->hits,
                (struct kp_listing_hit){.row = row, .location = address->key[KP_BY_ADDRESS]});
    for (size_t i = 0; i < annotator->addresses.profile->columns.count; i++)
        kp_sum_add(&listing->sums.at[listing->rows.at[row].sums + i],
                   &kp_total_sums(&annotator->addresses, address)[i]);
}

struct hit {
    struct kp_line line;
    const struct kp_total *address;
};

typedef KP_VEC(struct hit) hit_list;

static int compare_hits(const void *left, const void *right)
{
    const struct hit *a = left, *b = right;
    int order = kp_position_compare(&a->line.own, &b->line.own);

    if (!order)
        order = kp_position_compare(&a->line.outer, &b->line.outer);
    if (!order)
        order = kp_position_compare(&a->line.inner, &b->line.inner);
    return order;
}

static void add_hits(struct kp_annotator *annotator, uint32_t function, const char *only_file,
                     hit_list *hits)
{
    const struct kp_total *address;

    for (size_t count = addresses_of(annotator, function, &address); count; count--, address++) {
        uint32_t line = kp_symbolizer_line(annotator->symbolizer, address->key[KP_BY_ADDRESS]);
        if (!only_file || kp_equal(annotator->symbolizer->lines.at[line].own.file, only_file))
            kp_vec_push(hits, (struct hit){.line = annotator->symbolizer->lines.at[line],
                                           .address = address});
    }
}

const char *kp_annotator_text_at(struct kp_annotator *annotator, const struct kp_image *image,
                                 const struct kp_position *position)
{
    const char *text =
        kp_source_line(kp_sources_get(&annotator->sources, image, position->file), position->line);

    return text ? text + strspn(text, " ") : "";
}

/* Credits the hits on one line to `row`, lists its inlined parts, and returns the next hit. */
static const struct hit *add_line_hits(struct kp_annotator *annotator, const struct kp_image *image,
                                       struct kp_listing *listing, uint32_t row,
                                       const struct hit *hit, const struct hit *end)
{
    const struct hit *first = hit;
    uint32_t part = KP_NONE;

    for (; hit < end && kp_position_compare(&hit->line.own, &first->line.own) == 0; hit++) {
        const struct kp_line *line = &hit->line;
        KP_AUTO_FREE char *inlining = kp_inlining_text(line, annotator->long_names);

        credit(annotator, listing, row, hit->address);
        if (!*inlining)
            continue;
        const struct kp_position *quoted = kp_line_is_in_helper(line) ? &line->outer : &line->inner;

        if (part == KP_NONE || compare_hits(hit, hit - 1) != 0)
            part = add_row(
                annotator, listing, KP_ROW_PART,
                kp_format("%s: %s", inlining, kp_annotator_text_at(annotator, image, quoted)));
        credit(annotator, listing, part, hit->address);
    }
    return hit;
}

static void add_plain_lines(const struct kp_annotator *annotator, struct kp_listing *listing,
                            const struct kp_source *source, uint64_t first, uint64_t last)
{
    for (uint64_t line = first; line <= last && kp_source_line(source, (uint32_t)line); line++)
        add_row(annotator, listing, KP_ROW_CODE,
                kp_format("%5" PRIu64 "  %s", line, kp_source_line(source, (uint32_t)line)));
}

/* A time at which the binary existed, and the earliest that is known. */
static uint64_t built_by(const struct kp_profile_image *image)
{
    uint64_t seen = image->last_load ? image->last_load : image->last_seen,
             written = kp_file_time(image->image.path);

    if (image->image.kind == KP_IMAGE_USER && written)
        return KP_MIN(seen, written);
    return seen;
}

void kp_annotator_check_source(struct kp_annotator *annotator, uint32_t number)
{
    const struct kp_function *function = &annotator->symbolizer->functions.at[number];
    struct kp_binary *binary = kp_symbolizer_binary(annotator->symbolizer, function->image);
    struct kp_position definition;

    if (function->size &&
        kp_binary_definition(binary, function->section, function->offset, &definition))
        kp_sources_check(&annotator->sources, binary->image, &definition,
                         built_by(annotator->addresses.profile->images.at[function->image]));
}

void kp_list_source(struct kp_annotator *annotator, uint32_t function, struct kp_listing *listing)
{
    const struct kp_image *image = &annotator->addresses.profile->images
                                        .at[annotator->symbolizer->functions.at[function].image]
                                        ->image;
    KP_AUTO_VEC hit_list hits = {0};
    const struct kp_source *previous = NULL;
    uint64_t context = KP_MIN(annotator->context, UINT32_MAX), shown = 0;

    kp_annotator_check_source(annotator, function);
    add_hits(annotator, function, NULL, &hits);
    kp_vec_sort(&hits, compare_hits);
    for (const struct hit *hit = hits.at, *end = hits.at + hits.count; hit && hit < end;) {
        const struct kp_position *own = &hit->line.own;
        const struct kp_source *source = kp_sources_get(&annotator->sources, image, own->file);
        const char *text = kp_source_line(source, own->line);
        uint64_t first = own->line > context ? own->line - context : 1;
        if (source != previous && *own->file)
            add_row(annotator, listing, KP_ROW_COMMENT,
                    kp_format("/* %s%s */", own->file,
                              source->found_at ? "" : " (not found; try --search-dirs)"));
        else if (text && first > shown + 1)
            add_row(annotator, listing, KP_ROW_COMMENT, kp_strdup("  ..."));
        if (text)
            add_plain_lines(annotator, listing, source,
                            source == previous ? KP_MAX(first, shown + 1) : first, own->line);
        else
            add_row(annotator, listing, KP_ROW_CODE, kp_position_text(own, annotator->long_names));
        hit = add_line_hits(annotator, image, listing, (uint32_t)listing->rows.count - 1, hit, end);
        shown = own->line + (text ? context : 0);
        if (hit < end && kp_equal(hit->line.own.file, own->file))
            shown = KP_MIN(shown, hit->line.own.line - 1U);
        add_plain_lines(annotator, listing, source, own->line + 1, shown);
        previous = source;
    }
}

/* `defined` is the row of the function that begins on the line, or NULL. The caller frees it. */
static char *line_with_total(const struct kp_annotator *annotator, const char *text,
                             const struct kp_totals *functions, const struct kp_total *defined)
{
    if (!defined)
        return kp_strdup(text);
    KP_AUTO_FREE char *total =
        kp_total_comment(annotator, defined->key[KP_BY_SYMBOL], kp_total_sums(functions, defined));

    return kp_format("%s %s", text, total);
}

void kp_list_file(struct kp_annotator *annotator, const struct kp_source *source,
                  const struct kp_totals *functions, struct kp_listing *listing)
{
    struct kp_symbolizer *symbolizer = annotator->symbolizer;
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_VEC hit_list hits = {0};
    KP_AUTO_FREE const struct kp_total **defined =
        KP_NEW_ARRAY(const struct kp_total *, source->lines.count + 1);

    KP_EACH(row, &functions->rows) {
        if (&profile->images.at[row->key[KP_BY_IMAGE]]->image != source->image)
            continue;
        struct kp_position definition =
            kp_symbolizer_definition(symbolizer, row->key[KP_BY_SYMBOL]);
        if (kp_equal(definition.file, source->built_as) && definition.line <= source->lines.count &&
            !defined[definition.line])
            defined[definition.line] = row;
        kp_annotator_check_source(annotator, row->key[KP_BY_SYMBOL]);
        add_hits(annotator, row->key[KP_BY_SYMBOL], source->built_as, &hits);
    }
    kp_vec_sort(&hits, compare_hits);
    const struct hit *hit = hits.at, *end = hits.at + hits.count;
    for (uint32_t line = 1; line <= source->lines.count || (hit && hit < end);) {
        if (hit && hit < end && (hit->line.own.line < line || line > source->lines.count)) {
            hit = add_line_hits(
                annotator, source->image, listing,
                add_row(annotator, listing, KP_ROW_CODE, kp_position_text(&hit->line.own, false)),
                hit, end);
            continue;
        }
        uint32_t row = add_row(
            annotator, listing, KP_ROW_CODE,
            line_with_total(annotator, source->lines.at[line - 1], functions, defined[line]));

        if (hit && hit < end && hit->line.own.line == line)
            hit = add_line_hits(annotator, source->image, listing, row, hit, end);
        line++;
    }
}

static void add_source_comment(struct kp_annotator *annotator, struct kp_listing *listing,
                               const struct kp_image *image, const struct kp_line *line)
{
    KP_AUTO_FREE char *own = kp_position_text(&line->own, annotator->long_names),
                      *inlining = kp_inlining_text(line, annotator->long_names);

    if (*inlining)
        kp_replace_string(&inlining, kp_format("  /* %s */", inlining));
    add_row(
        annotator, listing, KP_ROW_COMMENT,
        kp_format("%s: %s%s", own, kp_annotator_text_at(annotator, image, &line->own), inlining));
}

/* Which instructions lie within the context of one that has samples. */
static bool *choose_instructions(const struct kp_annotator *annotator,
                                 const struct kp_instructions *instructions,
                                 const struct kp_total *address, size_t count)
{
    bool *shown = KP_NEW_ARRAY(bool, instructions->count);
    size_t context = (size_t)KP_MIN(annotator->context, instructions->count), done = 0;

    for (; count; count--, address++) {
        size_t after = kp_vec_count_up_to(
            instructions, offset, location_of(annotator->addresses.profile, address)->offset);
        for (size_t i = KP_MAX(done, after - KP_MIN(after, context + 1));
             i < KP_MIN(after + context, instructions->count); done = ++i)
            shown[i] = true;
    }
    return shown;
}

/* A caller's address is one less than where it returns to, so it lies inside its instruction. */
static bool was_running_at(const struct kp_annotator *annotator, const struct kp_total *address)
{
    const struct kp_profile *profile = annotator->addresses.profile;
    bool sampled = false;

    for (size_t i = 0; i < profile->columns.count; i++)
        sampled |= kp_total_sums(&annotator->addresses, address)[i].self.count > 0;
    return sampled && kp_measure_info(profile->selection->measure)->by_event;
}

struct kp_error *kp_list_assembly(struct kp_annotator *annotator, uint32_t number, bool with_source,
                                  struct kp_listing *listing)
{
    struct kp_symbolizer *symbolizer = annotator->symbolizer;
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_function function = symbolizer->functions.at[number];
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, function.image);
    KP_CLEANUP(kp_instructions_release) struct kp_instructions instructions = {0};
    const struct kp_total *address;
    size_t count = addresses_of(annotator, number, &address);
    struct kp_line last = {.inner = {.file = "", .function = ""},
                           .own = {.file = "", .function = ""}};

    KP_TRY(kp_binary_disassemble(binary, function.section, function.offset, function.size,
                                 &instructions));
    KP_AUTO_FREE bool *shown = choose_instructions(annotator, &instructions, address, count);
    if (with_source)
        kp_annotator_check_source(annotator, number);
    for (size_t i = 0; i < instructions.count; i++) {
        const struct kp_instruction *instruction = &instructions.at[i];
        if (!shown[i] && (!i || shown[i - 1]))
            add_row(annotator, listing, KP_ROW_COMMENT, kp_strdup("  ..."));
        if (!shown[i])
            continue;
        struct kp_line line = last;

        if (with_source)
            line = kp_symbolizer_line_at(symbolizer, function.image, function.section,
                                         instruction->offset);
        if (*line.own.file && (kp_position_compare(&line.own, &last.own) != 0 ||
                               kp_position_compare(&line.inner, &last.inner) != 0))
            add_source_comment(annotator, listing, binary->image, &line);
        last = line;
        uint32_t row = add_row(annotator, listing, KP_ROW_CODE, NULL);
        bool inside = false;
        for (; count &&
               (location_of(profile, address)->offset < instruction->offset + instruction->size ||
                i + 1 == instructions.count);
             count--, address++) {
            inside |= location_of(profile, address)->offset != instruction->offset &&
                      was_running_at(annotator, address);
            credit(annotator, listing, row, address);
        }
        annotator->patched |= inside;
        listing->rows.at[row].text =
            kp_format("%4" PRIx64 ":   %s%s", kp_binary_address(binary, instruction->offset),
                      instruction->text, inside ? "  [patched]" : "");
    }
    return NULL;
}

struct kp_short_text kp_amount_text(const struct kp_annotator *annotator, uint32_t column,
                                    struct kp_amount amount)
{
    const struct kp_profile *profile = annotator->addresses.profile;
    struct kp_short_text share = kp_percent_text(
                             kp_percent(amount.weight, annotator->addresses.whole[column].weight)),
                         result;

    if (kp_measure_info(profile->selection->measure)->by_event)
        snprintf(result.text, sizeof result.text, "%6" PRIu64 " %.7s", amount.count, share.text);
    else
        snprintf(result.text, sizeof result.text, "%9.20s %.7s",
                 kp_cost_text((double)amount.weight, profile->columns.at[column].event.unit).text,
                 share.text);
    return result;
}

static void put_amount(struct kp_buf *out, const struct kp_annotator *annotator, uint32_t column,
                       struct kp_amount amount, bool zeroes)
{
    struct kp_short_text text = kp_amount_text(annotator, column, amount);

    if (zeroes || !kp_amount_is_zero(amount))
        kp_buf_printf(out, "%s ", text.text);
    else
        kp_buf_printf(out, "%*s ", (int)strlen(text.text), "");
}

char *kp_gutter_text(const struct kp_annotator *annotator, const struct kp_sum *sums, bool zeroes)
{
    struct kp_buf out = {0};

    for (uint32_t i = 0; i < annotator->addresses.profile->columns.count; i++) {
        put_amount(&out, annotator, i, sums[i].all, zeroes);
        if (annotator->inclusive)
            put_amount(&out, annotator, i, sums[i].self, zeroes);
    }
    return kp_buf_text(&out);
}

char *kp_total_comment(const struct kp_annotator *annotator, uint32_t function,
                       const struct kp_sum *sums)
{
    KP_AUTO_FREE char *amounts = kp_gutter_text(annotator, sums, true);

    return kp_format("/* %s total: %s*/", annotator->symbolizer->functions.at[function].label,
                     amounts);
}

char *kp_irqs_off_comment(const struct kp_annotator *annotator, const struct kp_sum *sums)
{
    const struct kp_profile *profile = annotator->addresses.profile;

    if (kp_measure_info(profile->selection->measure)->only_irqs_off)
        return kp_strdup("");
    for (size_t i = 0; i < profile->columns.count; i++)
        if (sums[i].irqs_off)
            return kp_format(
                "  /* [interrupts off: %s, which ended here] */",
                kp_cost_with_unit(sums[i].irqs_off, profile->columns.at[i].event.unit).text);
    return kp_strdup("");
}
