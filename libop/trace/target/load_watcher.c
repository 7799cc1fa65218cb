#include "trace/target/load_watcher.h"

#ifdef HAVE_BPF

#include <assert.h>
#include <bpf/libbpf.h>
#include <elf.h>

#include "base/text.h"
#include "libop/trace/target/load_watcher.skel.h"
#include "trace/target/load_record.h"

/* With DYNAMIC_FTRACE_WITH_CALL_OPS, arm64 lists a place before the function (baaf553d3bc3). */
#define CALL_SITE_PREFIX 8

struct load {
    uint64_t module;
    char *name;
    struct kp_buf parts[KP_LOAD_PARTS];
    bool whole;
};

struct kp_load_watcher {
    struct load_watcher_bpf *program;
    struct ring_buffer *ring;
    KP_VEC(struct load) loads; /* in order of arrival */
};

typedef KP_VEC(struct { uint64_t address; }) address_list;

static void release_load(struct load *load)
{
    free(load->name);
    for (size_t i = 0; i < KP_LOAD_PARTS; i++)
        kp_buf_release(&load->parts[i]);
}

static int add_chunk(void *context, void *data, size_t size __attribute__((unused)))
{
    struct kp_load_watcher *watcher = context;
    const struct kp_load_chunk *chunk = data;
    struct load *load = NULL;

    assert(chunk->part <= KP_LOAD_END && chunk->size <= KP_LOAD_CHUNK_SIZE);
    if (chunk->part == KP_LOAD_SYMBOLS && !chunk->offset)
        kp_vec_push(&watcher->loads, (struct load){chunk->module, kp_strdup(chunk->name)});
    KP_EACH(other, &watcher->loads)
        load = other->module == chunk->module ? other : load;
    if (load && chunk->part == KP_LOAD_END)
        load->whole = true;
    else if (load)
        kp_buf_append(&load->parts[chunk->part], chunk->bytes, chunk->size);
    return 0;
}

struct kp_error *kp_load_watcher_create(struct kp_load_watcher **result)
{
    KP_AUTO(kp_load_watcher) watcher = KP_NEW(struct kp_load_watcher);

    libbpf_set_print(NULL);
    if (!(watcher->program = load_watcher_bpf__open_and_load()) ||
        load_watcher_bpf__attach(watcher->program) != 0 ||
        !(watcher->ring = ring_buffer__new(bpf_map__fd(watcher->program->maps.chunks), add_chunk,
                                           watcher, NULL)))
        return kp_error_os(errno, "the kernel refuses a BPF program, or has no BTF");
    *result = KP_TAKE(watcher);
    return NULL;
}

void kp_load_watcher_destroy(struct kp_load_watcher *watcher)
{
    if (!watcher)
        return;
    ring_buffer__free(watcher->ring);
    load_watcher_bpf__destroy(watcher->program);
    KP_EACH(load, &watcher->loads)
        release_load(load);
    free(watcher->loads.at);
    free(watcher);
}

static bool next_symbol(struct kp_cursor *table, Elf64_Sym *symbol)
{
    kp_cursor_copy(table, symbol, sizeof *symbol);
    return !table->failed;
}

static struct kp_cursor part_of(const struct load *load, enum kp_load_part part)
{
    return kp_cursor_over(load->parts[part].data, load->parts[part].size);
}

static int compare_addresses(const void *left, const void *right)
{
    return KP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool has_call_site(const address_list *sites, uint64_t start, uint64_t size)
{
    size_t below = kp_vec_count_up_to(sites, address, start + size - 1);

    for (; below && sites->at[below - 1].address >= start - CALL_SITE_PREFIX; below--)
        if (sites->at[below - 1].address >= start ||
            sites->at[below - 1].address == start - CALL_SITE_PREFIX)
            return true;
    return false;
}

static void add_functions(struct load *load, struct kp_live_module *module, struct kp_names *names)
{
    KP_AUTO_FREE bool *in_core = KP_NEW_ARRAY(bool, UINT16_MAX + 1); /* by section */
    KP_AUTO_VEC address_list sites = {0};
    const char *strings = kp_buf_text(&load->parts[KP_LOAD_STRINGS]);
    Elf64_Sym symbol;

    for (struct kp_cursor table = part_of(load, KP_LOAD_CORE_SYMBOLS);
         next_symbol(&table, &symbol);)
        in_core[symbol.st_shndx] = true;
    for (struct kp_cursor list = part_of(load, KP_LOAD_CALL_SITES); list.left;)
        kp_cursor_copy(&list, kp_vec_add(&sites), sizeof *sites.at);
    kp_vec_sort(&sites, compare_addresses);
    for (struct kp_cursor table = part_of(load, KP_LOAD_SYMBOLS); next_symbol(&table, &symbol);)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx && symbol.st_size &&
            symbol.st_name < load->parts[KP_LOAD_STRINGS].size &&
            !kp_symbol_is_marker(strings + symbol.st_name))
            kp_vec_push(
                &module->symbols,
                (struct kp_live_symbol){symbol.st_value, symbol.st_size,
                                        kp_names_keep(names, strings + symbol.st_name), KP_NONE,
                                        !in_core[symbol.st_shndx],
                                        !has_call_site(&sites, symbol.st_value, symbol.st_size)});
    kp_live_module_finish(module);
}

/* A call site outside every symbol is in a function that was stripped of its own. */
static enum kp_stripping judge_stripping(const struct load *load,
                                         const struct kp_live_module *module)
{
    size_t named = 0;

    KP_EACH(symbol, &module->symbols)
        named += !symbol->notrace &&
                 (symbol == module->symbols.at || symbol[-1].address != symbol->address);
    return named < load->parts[KP_LOAD_CALL_SITES].size / sizeof(uint64_t) ? KP_STRIPPED
                                                                           : KP_UNSTRIPPED;
}

struct kp_live_module *kp_load_watcher_take(struct kp_load_watcher *watcher, const char *name,
                                            struct kp_live_symbols *symbols)
{
    ring_buffer__consume(watcher->ring);
    KP_EACH(load, &watcher->loads) {
        if (!kp_equal(load->name, name))
            continue;
        struct kp_live_module *module =
            load->whole ? kp_live_symbols_add_module(symbols, name) : NULL;

        if (module) {
            module->this_module = load->module;
            add_functions(load, module, &symbols->names);
            module->stripping = judge_stripping(load, module);
        }
        release_load(load);
        kp_vec_erase(&watcher->loads, (size_t)(load - watcher->loads.at), 1);
        return module;
    }
    return NULL;
}

#else

struct kp_error *kp_load_watcher_create(struct kp_load_watcher **result __attribute__((unused)))
{
    return kp_error_new("kprof was built without BPF");
}

void kp_load_watcher_destroy(struct kp_load_watcher *watcher __attribute__((unused)))
{
}

struct kp_live_module *kp_load_watcher_take(struct kp_load_watcher *watcher __attribute__((unused)),
                                            const char *name __attribute__((unused)),
                                            struct kp_live_symbols *symbols __attribute__((unused)))
{
    return NULL;
}

#endif
