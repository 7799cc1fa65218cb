#include "image/excerpt.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/file.h"
#include "image/builtin_list.h"
#include "image/driver_ranges.h"
#include "image/source_map.h"

#define OFFSETS_TAG "offsets:"
#define MODULE_NAME_FLAG "-DKBUILD_MODNAME='\""

enum {
    MOST_NAMED = 3,
    LONGEST_COMMAND = 16 << 10,
    LARGEST_PADDING = 128,
    LARGEST_GAP = 64 << 10 /* of other code, that a range for the recorder may take in */
};

/* Picks some of a source map's files. */
struct choice {
    bool (*takes)(const struct choice *choice, const char *file);
    const char *word, *tree;
    uint64_t linked_at;
};

static struct kp_error *absent(struct kp_error *error)
{
    return kp_error_with_code(error, ENOENT);
}

static struct kp_error *unknown(struct kp_error *error)
{
    return kp_error_with_code(error, ENODATA);
}

static const struct kp_symtab *table_of(const struct kp_code_tables *tables,
                                        enum kp_code_table table)
{
    return tables->get(tables->context, table);
}

static void add_doubts(struct kp_excerpt *excerpt, const struct kp_symtab *map, size_t at,
                       size_t step)
{
    const struct kp_symbol *all = map->symbols.at;

    for (size_t i = at + step;
         i < map->symbols.count && !all[i].file && all[i].section == all[at].section; i += step) {
        struct kp_extent function = kp_symtab_get(map, &all[i]);

        kp_symtab_put(&excerpt->doubtful, &function);
    }
}

/* Adds the chosen files' code, and lists them. Two files of one name stand there twice. */
static void add_files(struct kp_excerpt *excerpt, const struct kp_symtab *map,
                      const struct choice *choice, struct kp_strings *files)
{
    KP_AUTO_NAMES struct kp_names asked = {0};
    KP_AUTO_VEC KP_VEC(bool) answers = {0};

    for (size_t i = 0; i < map->symbols.count; i++) {
        struct kp_extent stretch = kp_symtab_get(map, &map->symbols.at[i]);
        KP_AUTO_FREE char *key = kp_format("%s %s", stretch.name, stretch.file);
        uint32_t number = kp_names_add(&asked, key);

        if (number >= answers.count) {
            kp_vec_push(&answers, *stretch.file && choice->takes(choice, stretch.file));
            if (*kp_vec_last(&answers))
                kp_strings_add(files, stretch.file);
        }
        if (!answers.at[number])
            continue;
        kp_symtab_put(&excerpt->code, &stretch);
        add_doubts(excerpt, map, i, 1);
        add_doubts(excerpt, map, i, SIZE_MAX);
    }
    kp_symtab_finish(&excerpt->code);
    kp_symtab_finish(&excerpt->doubtful);
}

/* Source files. */

static bool takes_source(const struct choice *choice, const char *file)
{
    return kp_source_matches(file, choice->word);
}

static struct kp_error *lack_of_sources(const struct kp_code_tables *tables, const char *pattern)
{
    if (tables->image->kind == KP_IMAGE_KERNEL)
        return unknown(kp_error_new("source:%s needs the kernel's debug info; give its vmlinux %s, "
                                    "or pick its code with function:'PREFIX*'",
                                    pattern, tables->remedy));
    return unknown(kp_error_new("source:%s needs the debug info of %s; give its file %s", pattern,
                                tables->image->name, tables->remedy));
}

struct kp_error *kp_excerpt_add_source(struct kp_excerpt *excerpt,
                                       const struct kp_code_tables *tables, const char *pattern)
{
    const struct kp_symtab *map = table_of(tables, KP_TABLE_SOURCES);
    bool has_folders = kp_source_map_has_folders(map);
    struct choice choice = {.takes = takes_source,
                            .word = has_folders ? pattern : kp_basename(pattern)};
    KP_AUTO_STRINGS struct kp_strings files = {0};

    if (!map->symbols.count || (!has_folders && !strchr(choice.word, '.')))
        return lack_of_sources(tables, pattern);
    if (choice.word != pattern) {
        KP_AUTO(kp_excerpt) trial = KP_NEW(struct kp_excerpt);

        add_files(trial, map, &choice, &files);
        if (files.count > 1)
            return lack_of_sources(tables, pattern);
    }
    add_files(excerpt, map, &choice, &files);
    if (files.count)
        return NULL;
    return absent(kp_error_new("no code of %s was compiled from %s", tables->image->name, pattern));
}

/* Functions. */

/* A name covers the compiler's copies and parts, such as NAME.isra.0 and NAME.cold. */
static bool is_function_of(const char *pattern, const char *name)
{
    if (fnmatch(pattern, name, 0) == 0)
        return true;
    if (!strchr(name, '.'))
        return false;
    KP_AUTO_FREE char *stem = kp_strndup(name, strcspn(name, "."));

    return fnmatch(pattern, stem, 0) == 0;
}

struct kp_error *kp_excerpt_add_functions(struct kp_excerpt *excerpt,
                                          const struct kp_code_tables *tables, const char *pattern)
{
    const struct kp_symtab *functions = table_of(tables, KP_TABLE_FUNCTIONS);
    size_t known = excerpt->code.symbols.count;

    KP_EACH(symbol, &functions->symbols) {
        struct kp_extent function = kp_symtab_get(functions, symbol);

        if (is_function_of(pattern, function.name))
            kp_symtab_put(&excerpt->code, &function);
    }
    bool found = excerpt->code.symbols.count > known;

    kp_symtab_finish(&excerpt->code);
    if (found)
        return NULL;
    return absent(kp_error_new("%s has no function %s", tables->image->name, pattern));
}

/* Built-in drivers. */

bool kp_is_driver_name(const char *word)
{
    KP_AUTO_FREE char *name = kp_module_name(word);
    const char *letter = name;

    while (isalnum((unsigned char)*letter) || *letter == '_')
        letter++;
    return *name && !*letter && !strchr(word, '/');
}

/* Kbuild keeps each object's command beside it. One that is newer than vmlinux says nothing of it.
 */
static bool takes_by_command(const struct choice *choice, const char *file)
{
    const char *name = kp_basename(file);
    KP_AUTO_FREE char *path = kp_format("%s%.*s.%.*s.o.cmd", choice->tree, (int)(name - file), file,
                                        (int)strcspn(name, "."), name);
    char command[LONGEST_COMMAND] = {0};
    KP_AUTO_FD int fd = kp_open_regular(path);

    if (fd < 0 || read(fd, command, sizeof command - 1) <= 0 ||
        kp_file_time(path) > choice->linked_at)
        return false;
    char *names = strstr(command, MODULE_NAME_FLAG);

    if (!names)
        return false;
    names += strlen(MODULE_NAME_FLAG);
    names[strcspn(names, "\"")] = '\0';
    return kp_names_include(names, ":", choice->word);
}

/* NAME.c is all of the driver NAME: one of several files cannot have the name of the whole. */
static bool takes_by_name(const struct choice *choice, const char *file)
{
    const char *name = strchr(choice->word, '/') ? file : kp_basename(file);
    KP_AUTO_FREE char *source = kp_format("%.*s.c", (int)strcspn(choice->word, "."), choice->word);

    return kp_same_word(name, source);
}

/* A build that has begun since vmlinux was linked may have changed any of those commands. */
static bool is_tree_of(const char *tree, const char *vmlinux)
{
    KP_AUTO_FREE char *archive = kp_format("%sdrivers/built-in.a", tree);
    uint64_t time = kp_file_time(archive);

    return time && time <= kp_file_time(vmlinux);
}

static bool share_folder(const struct kp_strings *files)
{
    size_t folder = (size_t)(kp_basename(files->at[0]) - files->at[0]);

    KP_EACH(file, files)
        if (strncmp(*file, files->at[0], folder) != 0)
            return false;
    return true;
}

/* Returns whether the files are surely one driver's. Many have a name such as "core". */
static bool choose_driver_files(struct choice *choice, const struct kp_symtab *map,
                                const struct kp_extent *listed, struct kp_strings *files)
{
    KP_AUTO(kp_excerpt) trial = KP_NEW(struct kp_excerpt);
    bool has_folders = kp_source_map_has_folders(map);

    if (has_folders && choice->linked_at)
        add_files(trial, map, choice, files);
    if (files->count)
        return *listed->file || share_folder(files);
    choice->takes = takes_by_name;
    if (has_folders && *listed->file)
        choice->word = listed->file;
    add_files(trial, map, choice, files);
    return files->count == 1;
}

static bool add_driver_files(struct kp_excerpt *excerpt, const char *vmlinux,
                             const struct kp_symtab *map, const struct kp_extent *listed,
                             struct kp_strings *files)
{
    KP_AUTO_FREE char *tree = kp_strndup(vmlinux, (size_t)(kp_basename(vmlinux) - vmlinux));
    struct choice choice = {.takes = takes_by_command,
                            .word = listed->name,
                            .tree = tree,
                            .linked_at = is_tree_of(tree, vmlinux) ? kp_file_time(vmlinux) : 0};

    if (!choose_driver_files(&choice, map, listed, files))
        return false;
    kp_strings_release(files);
    add_files(excerpt, map, &choice, files);
    return true;
}

static char *list_some(const struct kp_strings *items, const char *prefix)
{
    struct kp_buf text = {0};

    for (size_t i = 0; i < KP_MIN(items->count, (size_t)MOST_NAMED); i++)
        kp_buf_printf(&text, "%s%s%s", i ? ", " : "", prefix, items->at[i]);
    if (items->count > MOST_NAMED)
        kp_buf_printf(&text, " and %zu more", items->count - MOST_NAMED);
    return kp_buf_text(&text);
}

static struct kp_error *explain_driver(const struct kp_code_tables *kernel,
                                       const struct kp_symtab *map, const struct kp_extent *listed,
                                       const struct kp_strings *files)
{
    KP_AUTO_FREE char *choices = list_some(files, "source:");
    int folder = (int)(kp_basename(listed->file) - listed->file);

    if (!map->symbols.count)
        return kp_error_new("%s is built into the kernel, and nothing at hand says which code is "
                            "its; give that kernel's vmlinux or modules.builtin.ranges %s, or pick "
                            "its functions with function:'PREFIX*'",
                            listed->name, kernel->remedy);
    if (files->count && kp_source_map_has_folders(map))
        return kp_error_new("several files of the kernel are called %s; pick one: %s", listed->name,
                            choices);
    if (!kp_source_map_has_folders(map))
        return kp_error_new("%s is built into the kernel, and file symbols do not say from which "
                            "files; pick those with source:FILE.c,FILE.c, or give "
                            "modules.builtin.ranges or a vmlinux with debug info %s",
                            listed->name, kernel->remedy);
    return kp_error_new("%s is built into the kernel from several files, and a vmlinux does not "
                        "say which; pick its folder with source:%.*s%s, or give the build tree or "
                        "modules.builtin.ranges %s",
                        listed->name, folder, listed->file, folder ? "" : "FOLDER/",
                        kernel->remedy);
}

static struct kp_error *not_built_in(const char *name)
{
    return absent(kp_error_new("no driver %s is known to be built into the kernel", name));
}

struct kp_error *kp_excerpt_add_driver(struct kp_excerpt *excerpt,
                                       const struct kp_code_tables *kernel, const char *name)
{
    const struct kp_symtab *list = table_of(kernel, KP_TABLE_BUILTIN);
    const struct kp_symbol *entry = kp_builtin_list_find(list, name);
    struct kp_extent listed =
        entry ? kp_symtab_get(list, entry) : (struct kp_extent){.name = name, .file = ""};
    KP_AUTO_STRINGS struct kp_strings files = {0};

    if (kp_builtin_list_ranges(list, name, table_of(kernel, KP_TABLE_FUNCTIONS), &excerpt->code)) {
        kp_symtab_finish(&excerpt->code);
        kp_replace_string(&excerpt->origin, kp_strdup("its ranges in modules.builtin.ranges"));
        return NULL;
    }
    if (!entry && kp_builtin_list_is_whole(list))
        return not_built_in(name);
    const struct kp_symtab *map =
        table_of(kernel, entry ? KP_TABLE_SOURCES : KP_TABLE_LOCAL_SOURCES);

    if (add_driver_files(excerpt, kernel->vmlinux(kernel->context), map, &listed, &files)) {
        kp_replace_string(&excerpt->origin, list_some(&files, ""));
        return NULL;
    }
    if (entry || files.count)
        return unknown(explain_driver(kernel, map, &listed, &files));
    return not_built_in(name);
}

/* Offsets. */

static struct kp_error *add_offsets(struct kp_excerpt *excerpt, const char *word)
{
    for (char *rest = strchr(word, ':'); *rest;) {
        uint64_t start = strtoull(rest + 1, &rest, 16);
        uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;

        if (start >= end || end > UINT32_MAX || (*rest && *rest != '+'))
            return kp_error_usage("'%s' is no list of ranges such as " OFFSETS_TAG
                                  "7f3a10-7f5c62+a01000-a01230",
                                  word);
        kp_symtab_put(&excerpt->code, &(struct kp_extent){.offset = start, .size = end - start});
    }
    kp_symtab_finish(&excerpt->code);
    return NULL;
}

struct range {
    uint64_t start, end;
};

typedef KP_VEC(struct range) range_list;

static uint64_t gap_after(const range_list *ranges, size_t at)
{
    return ranges->at[at + 1].start - ranges->at[at].end;
}

static bool join_nearest(range_list *ranges)
{
    size_t nearest = 0;

    for (size_t i = 1; i + 1 < ranges->count; i++)
        if (gap_after(ranges, i) < gap_after(ranges, nearest))
            nearest = i;
    if (gap_after(ranges, nearest) > LARGEST_GAP)
        return false;
    ranges->at[nearest].end = ranges->at[nearest + 1].end;
    kp_vec_erase(ranges, nearest + 1, 1);
    return true;
}

char *kp_excerpt_offsets(const struct kp_excerpt *excerpt)
{
    KP_AUTO_SYMTAB struct kp_symtab all = {0};
    KP_AUTO_VEC range_list ranges = {0};
    struct kp_buf text = {0};

    kp_symtab_put_all(&all, &excerpt->code);
    kp_symtab_put_all(&all, &excerpt->doubtful);
    kp_symtab_finish(&all);
    KP_EACH(stretch, &all.symbols) {
        struct range *last = kp_vec_last_or_null(&ranges);
        uint64_t end = stretch->offset + stretch->size;

        if (last && stretch->offset <= last->end + LARGEST_PADDING)
            last->end = KP_MAX(last->end, end);
        else
            kp_vec_push(&ranges, (struct range){.start = stretch->offset, .end = end});
    }
    while (ranges.count > KP_DRIVER_RANGES)
        if (!join_nearest(&ranges))
            return NULL;
    KP_EACH(range, &ranges)
        kp_buf_printf(&text, "%s%" PRIx64 "-%" PRIx64, text.size ? "+" : OFFSETS_TAG, range->start,
                      range->end);
    return kp_buf_text(&text);
}

struct kp_error *kp_excerpt_add_word(struct kp_excerpt *excerpt,
                                     const struct kp_code_tables *kernel, const char *word)
{
    KP_AUTO_FREE char *name = kp_module_name(word);

    if (kp_starts_with(word, "source:"))
        return kp_excerpt_add_source(excerpt, kernel, word + strlen("source:"));
    if (kp_starts_with(word, "function:"))
        return kp_excerpt_add_functions(excerpt, kernel, word + strlen("function:"));
    if (kp_starts_with(word, OFFSETS_TAG))
        return add_offsets(excerpt, word);
    if (!kp_is_driver_name(word))
        return absent(kp_error_new("'%s' is no driver's name, source:PATH or function:GLOB", word));
    return kp_excerpt_add_driver(excerpt, kernel, name);
}

void kp_excerpt_split_words(const char *list, struct kp_strings *words)
{
    KP_AUTO_STRINGS struct kp_strings items = {0};
    const char *tagged = "";

    kp_strings_add_list(&items, list);
    KP_EACH(item, &items) {
        int tag = *tagged && !strchr(*item, ':') ? (int)strcspn(tagged, ":") + 1 : 0;

        kp_vec_push(words, kp_format("%.*s%s", tag, tagged, *item));
        if (strchr(*item, ':'))
            tagged = *item;
    }
}

static void keep_within(struct kp_symtab *table, const struct kp_symtab *outer)
{
    size_t kept = 0;

    KP_EACH(symbol, &table->symbols)
        if (kp_symtab_find(outer, table->sections.list.at[symbol->section], symbol->offset))
            table->symbols.at[kept++] = *symbol;
    table->symbols.count = kept;
    kp_symtab_finish(table);
}

void kp_excerpt_narrow(struct kp_excerpt *excerpt, const struct kp_excerpt *outer)
{
    KP_AUTO_SYMTAB struct kp_symtab doubtful = {0};

    kp_symtab_put_all(&doubtful, &outer->doubtful);
    keep_within(&doubtful, &excerpt->code);
    keep_within(&excerpt->code, &outer->code);
    kp_symtab_put_all(&excerpt->doubtful, &doubtful);
    kp_symtab_finish(&excerpt->doubtful);
}

char *kp_excerpt_doubt(const struct kp_excerpt *excerpt)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    KP_EACH(function, &excerpt->doubtful.symbols)
        kp_strings_add(&names, kp_symtab_string(&excerpt->doubtful, function->name));
    if (!names.count)
        return NULL;
    KP_AUTO_FREE char *some = list_some(&names, "");

    return kp_format("without debug info, nothing says whether these global functions beside it "
                     "are its, so they are left out: %s",
                     some);
}

void kp_excerpt_destroy(struct kp_excerpt *excerpt)
{
    if (!excerpt)
        return;
    kp_symtab_release(&excerpt->code);
    kp_symtab_release(&excerpt->doubtful);
    kp_image_release(&excerpt->whole);
    free(excerpt->origin);
    free(excerpt);
}
