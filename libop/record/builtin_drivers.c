#include "record/builtin_drivers.h"

#include <errno.h>

#include "image/builtin_list.h"
#include "image/excerpt.h"
#include "image/source_map.h"
#include "kernel/roles.h"

struct tables {
    const struct kp_builtin_request *request;
    struct kp_symtab sources;
    bool sources_read;
};

static void tables_release(struct tables *tables)
{
    kp_symtab_release(&tables->sources);
}

static void read_file_symbols(struct tables *tables)
{
    const struct kp_builtin_request *request = tables->request;
    KP_AUTO(kp_elf) file = kp_search_find(request->search, request->kernel, KP_PART_SYMBOLS, NULL);

    if (file)
        kp_source_map_read_symbols(&tables->sources, file, KP_IMAGE_KERNEL);
}

static const struct kp_symtab *get_table(void *context, enum kp_code_table table)
{
    struct tables *tables = context;

    if (table == KP_TABLE_FUNCTIONS)
        return tables->request->functions;
    if (table == KP_TABLE_BUILTIN)
        return tables->request->list;
    if (!tables->sources_read)
        read_file_symbols(tables);
    tables->sources_read = true;
    return &tables->sources;
}

static const char *no_build_tree(void *context __attribute__((unused)))
{
    return "";
}

static struct kp_error *add_word(struct kp_excerpt *excerpt, const struct kp_code_tables *tables,
                                 const char *word)
{
    KP_AUTO(kp_error) error = kp_excerpt_add_word(excerpt, tables, word);

    if (error && error->code == ENODATA)
        return kp_error_new(
            "the daemon reads no debug info, and cannot tell which code %s is; give "
            "it modules.builtin.ranges with --image-path, or function:'PREFIX*', or "
            "record without it first, and kp_report --summary %s gives the option",
            word, word);
    if (error && error->code == ENOENT)
        return kp_error_advise(KP_TAKE(error), "a module needs no --driver");
    return KP_TAKE(error);
}

static bool is_built_in(const struct kp_builtin_request *request, const char *word)
{
    KP_AUTO_FREE char *name = kp_module_name(word);
    const struct kp_symbol *listed = kp_builtin_list_find(request->list, name);

    /* Those that only sysfs lists have names such as "kernel" and "random". */
    return kp_starts_with(word, "source:") || kp_starts_with(word, "function:") ||
           (kp_is_driver_name(word) && listed && listed->file);
}

/* Waits and allocations are credited to the frame beyond these. */
static struct kp_error *refuse_core_code(const struct kp_symtab *functions,
                                         const struct kp_driver_ranges *ranges)
{
    KP_EACH(function, &functions->symbols) {
        const char *name = kp_symtab_string(functions, function->name);

        if (kp_driver_ranges_hold(ranges, function->offset) &&
            (kp_roles_of(name) &
             (KP_ROLE_SCHEDULE | KP_ROLE_SLAB | KP_ROLE_KTHREAD | KP_ROLE_SOFTIRQ)))
            return kp_error_usage(
                "--driver takes in %s, which is the kernel's core; name less code", name);
    }
    return NULL;
}

static struct kp_error *ranges_of(const char *offsets, struct kp_driver_ranges *ranges)
{
    KP_AUTO(kp_excerpt) joined = KP_NEW(struct kp_excerpt);

    KP_TRY(kp_excerpt_add_word(joined, NULL, offsets));
    for (size_t i = 0; i < KP_MIN(joined->code.symbols.count, (size_t)KP_DRIVER_RANGES); i++) {
        ranges->at[i].start = joined->code.symbols.at[i].offset;
        ranges->at[i].size = joined->code.symbols.at[i].size;
    }
    return NULL;
}

static struct kp_error *choose(const struct kp_builtin_request *request,
                               const struct kp_excerpt *excerpt, struct kp_builtin_choice *choice)
{
    struct kp_driver_ranges ranges = {0};

    choice->offsets = kp_excerpt_offsets(excerpt);
    if (!choice->offsets)
        return kp_error_usage("the code of --driver lies in more than %d places; name less of it",
                              KP_DRIVER_RANGES);
    KP_TRY(ranges_of(choice->offsets, &ranges));
    return refuse_core_code(request->functions, &ranges);
}

struct kp_error *kp_builtin_drivers_set(const struct kp_builtin_choice *choice,
                                        struct kp_recorder *recorder)
{
    struct kp_driver_ranges ranges = {.is_filter = choice->is_filter};

    if (!choice->offsets)
        return NULL;
    KP_TRY(ranges_of(choice->offsets, &ranges));
    kp_recorder_set_builtin_drivers(recorder, &ranges);
    kp_replace_string(&kp_recorder_run(recorder)->drivers, kp_strdup(choice->offsets));
    return NULL;
}

struct kp_error *kp_builtin_drivers_find(const struct kp_builtin_request *request,
                                         struct kp_builtin_choice *choice)
{
    KP_CLEANUP(tables_release) struct tables known = {.request = request};
    const struct kp_code_tables tables = {.image = request->kernel,
                                          .get = get_table,
                                          .vmlinux = no_build_tree,
                                          .context = &known,
                                          .remedy = "with --vmlinux"};
    KP_AUTO(kp_excerpt) excerpt = KP_NEW(struct kp_excerpt);
    KP_AUTO_STRINGS struct kp_strings words = {0};

    KP_EACH(word, &request->options->filter.images)
        if (is_built_in(request, *word))
            KP_TRY(add_word(excerpt, &tables, *word));
    choice->is_filter = excerpt->code.symbols.count;
    KP_AUTO_FREE char *list = kp_strings_join(&request->options->drivers, ",");

    kp_excerpt_split_words(list, &words);
    KP_EACH(word, &words)
        KP_TRY(add_word(excerpt, &tables, *word));
    if (!excerpt->code.symbols.count)
        return NULL;
    return choose(request, excerpt, choice);
}
