#include "view/report/annotation.h"

#include <assert.h>
#include <fnmatch.h>
#include <inttypes.h>

static bool names_file(const struct kp_strings *patterns, const char *path)
{
    KP_EACH(pattern, patterns)
        if (fnmatch(*pattern, path, 0) == 0 || fnmatch(*pattern, kp_basename(path), 0) == 0)
            return true;
    return false;
}

static bool takes_file(const struct kp_annotation_options *options, const char *path)
{
    return (!options->include_files.count || names_file(&options->include_files, path)) &&
           !names_file(&options->exclude_files, path);
}

static bool is_shown(const struct kp_totals *totals, const struct kp_total *row,
                     const struct kp_view_options *options)
{
    return kp_total_share(totals, row) >= options->threshold &&
           kp_symbol_filter_takes(&options->filter,
                                  &totals->symbolizer->functions.at[row->key[KP_BY_SYMBOL]]);
}

static void add_hot_line_columns(const struct kp_view *view, uint32_t unit)
{
    bool several = kp_image_set_has_several(&view->symbolizer->profile->images);

    kp_add_amount_columns(view, "", unit);
    if (view->options->inclusive)
        kp_add_self_columns(view, "", "self");
    kp_table_column(view->table, "line", "linenr info", 22);
    kp_table_column(view->table, "image", several ? "image name" : NULL, 15);
    kp_table_column(view->table, "symbol", "symbol name", 25);
    kp_table_column(view->table, "source", "source", 0);
    kp_add_inlining_columns(view);
    kp_add_irqs_off_columns(view);
}

static void add_hot_line_names(const struct kp_view *view, struct kp_annotator *annotator,
                               const struct kp_totals *lines, const struct kp_total *row,
                               bool found_paths)
{
    const struct kp_function *function = &view->symbolizer->functions.at[row->key[KP_BY_SYMBOL]];
    struct kp_position position = view->symbolizer->lines.at[row->key[KP_BY_LINE]].own;
    const struct kp_image *image = &lines->profile->images.at[function->image]->image;
    const struct kp_source *source = kp_sources_get(&annotator->sources, image, position.file);
    struct kp_position shown = position;

    if (found_paths && source->found_at)
        shown.file = source->found_at;
    kp_add_position_cell(view, shown);
    kp_table_text(view->table, kp_view_image_name(view, function->image));
    kp_table_text(view->table, function->label);
    kp_annotator_check_source(annotator, row->key[KP_BY_SYMBOL]);
    kp_table_text(view->table, kp_annotator_text_at(annotator, image, &position));
    kp_add_inlining_cells(view, lines, row);
    kp_add_irqs_off_cells(view, kp_total_sums(lines, row));
    kp_table_style(view->table)->heat = kp_total_share(lines, row);
}

struct kp_error *kp_hot_lines_view(const struct kp_view *view, struct kp_annotator *annotator,
                                   const struct kp_annotation_options *options, uint64_t wanted)
{
    KP_AUTO_TOTALS struct kp_totals lines = {0};

    kp_explain_missing_lines(view->symbolizer, annotator->credit);
    kp_totals_compute_credited(&lines, view->symbolizer, KP_BY(LINE), annotator->credit);
    kp_totals_merge_lines(&lines);
    uint32_t column = kp_profile_single_column(lines.profile);
    struct kp_scale scale = {.whole = lines.whole[column].weight};

    KP_TRY(kp_scale_prepare(&scale, view, column, NULL));
    add_hot_line_columns(view, scale.unit);
    KP_EACH(row, &lines.rows) {
        if (kp_table_rows(view->table) >= wanted || !is_shown(&lines, row, view->options) ||
            !takes_file(options, view->symbolizer->lines.at[row->key[KP_BY_LINE]].own.file))
            continue;
        kp_add_amount_cells(view, kp_total_sums(&lines, row)[column].all, &scale);
        if (view->options->inclusive)
            kp_add_self_cells(view, kp_total_sums(&lines, row)[column].self, scale.whole);
        add_hot_line_names(view, annotator, &lines, row, options->found_paths);
    }
    if (!kp_table_rows(view->table))
        return kp_no_rows_left();
    return NULL;
}

static char *function_title(const struct kp_annotator *annotator, uint32_t number,
                            const struct kp_sum *sums)
{
    const struct kp_function *function = &annotator->symbolizer->functions.at[number];
    KP_AUTO_FREE char *total = kp_total_comment(annotator, number, sums);

    return kp_format(
        "%016" PRIx64 " <%s>: %s /* %s%s%s */",
        kp_binary_address(kp_symbolizer_binary(annotator->symbolizer, function->image),
                          function->offset),
        function->label, total, annotator->symbolizer->profile->images.at[function->image]->label,
        function->size && *function->section ? " " : "", function->size ? function->section : "");
}

static void add_functions(struct kp_annotation *annotation, const struct kp_totals *functions,
                          const struct kp_annotation_options *options)
{
    struct kp_annotator *annotator = annotation->annotator;
    KP_AUTO_STRINGS struct kp_strings said = {0};

    KP_EACH(row, &functions->rows) {
        struct kp_annotated_function *added = kp_vec_add(&annotation->functions);
        uint32_t number = row->key[KP_BY_SYMBOL];
        KP_AUTO(kp_error) error = NULL;

        if (options->source)
            kp_symbolizer_explain_lines(annotator->symbolizer, row->key[KP_BY_IMAGE]);
        if (!options->assembly)
            kp_list_source(annotator, number, &added->listing);
        else if (annotator->symbolizer->functions.at[number].size)
            error = kp_list_assembly(annotator, number, options->source, &added->listing);
        if (error && kp_strings_add_new(&said, error->message))
            kp_note(functions->profile->selection->notes, "%s", error->message);
        added->title = function_title(annotator, number, kp_total_sums(functions, row));
    }
}

/* Has the annotator read the files that the lines of these functions lie in, the hottest first. */
static void read_files(struct kp_annotator *annotator, const struct kp_totals *functions,
                       const struct kp_annotation_options *options)
{
    struct kp_symbolizer *symbolizer = annotator->symbolizer;
    KP_AUTO_TOTALS struct kp_totals lines = {0};

    kp_explain_missing_lines(symbolizer, annotator->credit);
    kp_totals_compute_credited(&lines, symbolizer, KP_BY(LINE), annotator->credit);
    KP_AUTO_FREE bool *shown = KP_NEW_ARRAY(bool, symbolizer->functions.count);

    KP_EACH(row, &functions->rows)
        shown[row->key[KP_BY_SYMBOL]] = true;
    KP_EACH(row, &lines.rows) {
        const char *path = symbolizer->lines.at[row->key[KP_BY_LINE]].own.file;

        if (*path && takes_file(options, path) && shown[row->key[KP_BY_SYMBOL]])
            kp_sources_get(&annotator->sources,
                           &lines.profile->images.at[row->key[KP_BY_IMAGE]]->image, path);
    }
}

static struct kp_error *add_files(struct kp_annotation *annotation,
                                  const struct kp_totals *functions,
                                  const struct kp_annotation_options *options)
{
    struct kp_annotator *annotator = annotation->annotator;

    read_files(annotator, functions, options);
    if (!annotator->sources.files.count)
        return kp_error_new("no sampled line has a source file; -a shows the assembly");
    /* Listing a file also reads those that were inlined into it. */
    for (size_t i = 0, count = annotator->sources.files.count; i < count; i++) {
        struct kp_annotated_file *file = kp_vec_add(&annotation->files);

        file->source = annotator->sources.files.at[i];
        kp_list_file(annotator, file->source, functions, &file->listing);
        KP_EACH(row, &file->listing.rows)
            if (row->kind == KP_ROW_CODE)
                kp_amount_add(&file->total, file->listing.sums.at[row->sums].all);
    }
    return NULL;
}

static void add_header(struct kp_annotation *annotation,
                       const struct kp_annotation_options *options)
{
    const struct kp_profile *profile = annotation->annotator->symbolizer->profile;
    bool precise = true;

    annotation->header = kp_header_make(profile);
    KP_EACH(column, &profile->columns)
        precise &= (column->event.flags & KP_EVENT_PRECISE) != 0;
    if (options->assembly && !precise && kp_measure_info(profile->selection->measure)->by_event)
        kp_strings_add(&annotation->header.notes,
                       "samples land on an instruction after the one that was costly.");
    if (annotation->annotator->inclusive)
        kp_strings_add(
            &annotation->header.notes,
            "the first two figures include what a line called, and the last two are its own.");
}

struct kp_error *kp_annotation_compute(struct kp_annotation *annotation,
                                       const struct kp_view_options *view,
                                       const struct kp_annotation_options *options)
{
    struct kp_symbolizer *symbolizer = annotation->annotator->symbolizer;
    KP_AUTO_TOTALS struct kp_totals functions = {0};
    bool by_file = options->include_files.count || options->exclude_files.count;
    size_t kept = 0;

    assert(symbolizer && !(options->whole_files && options->assembly));
    kp_totals_compute_credited(&functions, symbolizer, KP_BY(SYMBOL),
                               annotation->annotator->credit);
    KP_EACH(row, &functions.rows)
        if (is_shown(&functions, row, view) &&
            (!by_file ||
             takes_file(options,
                        kp_symbolizer_definition(symbolizer, row->key[KP_BY_SYMBOL]).file)))
            functions.rows.at[kept++] = *row;
    functions.rows.count = kept;
    if (!kept)
        return kp_no_rows_left();
    add_header(annotation, options);
    if (options->whole_files)
        return add_files(annotation, &functions, options);
    add_functions(annotation, &functions, options);
    return NULL;
}

void kp_annotation_release(struct kp_annotation *annotation)
{
    KP_EACH(function, &annotation->functions) {
        free(function->title);
        kp_listing_release(&function->listing);
    }
    KP_EACH(file, &annotation->files)
        kp_listing_release(&file->listing);
    kp_vec_release(&annotation->functions);
    kp_vec_release(&annotation->files);
    kp_header_release(&annotation->header);
}
