#include "image/symtab.h"

#include <assert.h>

#include "base/order.h"
#include "base/text.h"

uint32_t kp_symtab_text(struct kp_symtab *table, const char *text)
{
    if (!*text)
        return 0;
    if (!table->text.size)
        kp_buf_u8(&table->text, 0);
    uint32_t position = (uint32_t)table->text.size;
    kp_buf_append(&table->text, text, strlen(text) + 1);
    return position;
}

/*
 * "$x" and "$d" are ARM's mapping symbols. __pfx_ and __cfi_ name the padding in front of a
 * function (CONFIG_PREFIX_SYMBOLS and CONFIG_CFI_CLANG).
 */
bool kp_symbol_is_marker(const char *name)
{
    if (*name != '_' && *name != '.')
        return !*name || *name == '$';
    return kp_starts_with(name, ".L") || kp_starts_with(name, "__pfx_") ||
           kp_starts_with(name, "__cfi_");
}

void kp_symtab_add(struct kp_symtab *table, const char *name, struct kp_symbol symbol)
{
    if (kp_symbol_is_marker(name))
        return;
    symbol.name = kp_symtab_text(table, name);
    kp_vec_push(&table->symbols, symbol);
}

void kp_symtab_put(struct kp_symtab *table, const struct kp_extent *extent)
{
    kp_vec_push(&table->symbols,
                (struct kp_symbol){
                    .section = kp_names_add(&table->sections, kp_text_or(extent->section, "")),
                    .offset = extent->offset,
                    .size = (uint32_t)KP_MIN(extent->size, UINT32_MAX),
                    .name = kp_symtab_text(table, kp_text_or(extent->name, "")),
                    .file = kp_symtab_text(table, kp_text_or(extent->file, ""))});
}

struct kp_extent kp_symtab_get(const struct kp_symtab *table, const struct kp_symbol *symbol)
{
    return (struct kp_extent){.section = table->sections.list.at[symbol->section],
                              .offset = symbol->offset,
                              .size = symbol->size,
                              .name = kp_symtab_string(table, symbol->name),
                              .file = kp_symtab_string(table, symbol->file)};
}

void kp_symtab_put_all(struct kp_symtab *table, const struct kp_symtab *from)
{
    KP_EACH(symbol, &from->symbols) {
        struct kp_extent extent = kp_symtab_get(from, symbol);

        kp_symtab_put(table, &extent);
    }
}

/* Lower is better. Only the name counts, so that kallsyms and a file agree on an alias. */
static size_t alias_rank(const char *name)
{
    bool generic = kp_equal(name, "init_module") || kp_equal(name, "cleanup_module");
    bool boundary =
        *name == '_' &&
        (kp_ends_with(name, "text") || kp_ends_with(name, "_start") || kp_ends_with(name, "_end") ||
         kp_starts_with(name, "__start_") || kp_starts_with(name, "__stop_"));

    return (generic || boundary ? 1000 : 0) + strspn(name, "_");
}

int kp_compare_aliases(const char *a, const char *b)
{
    if (alias_rank(a) != alias_rank(b))
        return KP_COMPARE(alias_rank(a), alias_rank(b));
    if (strlen(a) != strlen(b))
        return KP_COMPARE(strlen(a), strlen(b));
    return strcmp(a, b);
}

static int compare_locations(const void *left, const void *right)
{
    const struct kp_symbol *a = left, *b = right;

    if (a->section != b->section)
        return KP_COMPARE(a->section, b->section);
    return KP_COMPARE(a->offset, b->offset);
}

static bool is_better_name(const struct kp_symtab *table, const struct kp_symbol *a,
                           const struct kp_symbol *b)
{
    if (a->unsized != b->unsized && !table->keeps_labels)
        return b->unsized;
    return kp_compare_aliases(kp_symtab_string(table, a->name), kp_symtab_string(table, b->name)) <
           0;
}

static void merge_alias(const struct kp_symtab *table, struct kp_symbol *kept,
                        const struct kp_symbol *alias)
{
    if (is_better_name(table, alias, kept)) {
        kept->name = alias->name;
        kept->file = alias->file;
    }
    if (!alias->unsized) {
        kept->size = kept->unsized ? alias->size : KP_MAX(kept->size, alias->size);
        kept->unsized = false;
    }
}

static void merge_aliases(struct kp_symtab *table)
{
    struct kp_symbol *symbols = table->symbols.at;
    size_t kept = 0;

    KP_EACH(symbol, &table->symbols) {
        if (kept && compare_locations(&symbols[kept - 1], symbol) == 0)
            merge_alias(table, &symbols[kept - 1], symbol);
        else
            symbols[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

/* The innermost of the first `count` symbols that covers `place`, or KP_NONE. */
static uint32_t covering(const struct kp_symtab *table, uint32_t count,
                         const struct kp_symbol *place)
{
    if (!count)
        return KP_NONE;
    for (uint32_t i = count - 1; i != KP_NONE; i = table->symbols.at[i].outer) {
        const struct kp_symbol *symbol = &table->symbols.at[i];

        assert(symbol->outer == KP_NONE || symbol->outer < i);
        if (symbol->section == place->section && place->offset - symbol->offset < symbol->size)
            return i;
    }
    return KP_NONE;
}

static void end_at(struct kp_symbol *symbol, uint64_t end)
{
    symbol->size = (uint32_t)KP_MIN(symbol->size, end - symbol->offset);
}

static void settle_extents(struct kp_symtab *table)
{
    struct kp_symbol *symbols = table->symbols.at;
    uint32_t kept = 0;

    KP_EACH(symbol, &table->symbols) {
        struct kp_symbol *last = kept ? &symbols[kept - 1] : NULL;

        if (last && last->unsized && last->section == symbol->section)
            end_at(last, symbol->offset);
        symbol->outer = covering(table, kept, symbol);
        if (symbol->unsized && symbol->outer != KP_NONE && !table->keeps_labels)
            continue;
        if (symbol->unsized && symbol->outer != KP_NONE)
            end_at(symbol, symbols[symbol->outer].offset + symbols[symbol->outer].size);
        symbols[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

/* A rank's key has 32 bits, so it takes three rounds, from the least significant part. */
static void sort_by_location(struct kp_symtab *table)
{
    size_t count = table->symbols.count;
    KP_AUTO_FREE struct kp_symbol *unsorted = table->symbols.at;
    KP_AUTO_FREE struct kp_rank *ranks = kp_resize(NULL, count, sizeof *ranks);

    for (uint32_t i = 0; i < count; i++)
        ranks[i] = (struct kp_rank){.key = (uint32_t)unsorted[i].offset, .position = i};
    kp_sort_ranks(ranks, count);
    for (size_t i = 0; i < count; i++)
        ranks[i].key = (uint32_t)(unsorted[ranks[i].position].offset >> 32);
    kp_sort_ranks(ranks, count);
    for (size_t i = 0; i < count; i++)
        ranks[i].key = unsorted[ranks[i].position].section;
    kp_sort_ranks(ranks, count);
    table->symbols.at = kp_resize(NULL, count, sizeof *unsorted);
    table->symbols.capacity = count;
    for (size_t i = 0; i < count; i++)
        table->symbols.at[i] = unsorted[ranks[i].position];
}

void kp_symtab_finish(struct kp_symtab *table)
{
    for (size_t i = 1; i < table->symbols.count; i++) {
        if (compare_locations(&table->symbols.at[i - 1], &table->symbols.at[i]) > 0) {
            sort_by_location(table);
            break;
        }
    }
    merge_aliases(table);
    settle_extents(table);
    for (size_t i = 1; i < table->symbols.count; i++)
        assert(compare_locations(&table->symbols.at[i - 1], &table->symbols.at[i]) < 0);
}

const struct kp_symbol *kp_symtab_find(const struct kp_symtab *table, const char *section,
                                       uint64_t offset)
{
    uint32_t number = kp_names_find(&table->sections, section);
    struct kp_symbol key = {.offset = offset, .section = number};
    uint32_t low = 0, high = (uint32_t)table->symbols.count;

    if (number == KP_NONE)
        return NULL;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (compare_locations(&table->symbols.at[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t found = covering(table, low, &key);

    return found == KP_NONE ? NULL : &table->symbols.at[found];
}

void kp_symtab_release(struct kp_symtab *table)
{
    kp_vec_release(&table->symbols);
    kp_names_release(&table->sections);
    kp_buf_release(&table->text);
}
