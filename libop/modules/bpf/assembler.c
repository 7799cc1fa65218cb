#include "modules/bpf/assembler.h"

#include <assert.h>
#include <elf.h>

static void drop_load(struct kp_module_assembler *assembler, struct kp_partial_load *load)
{
    assert(load >= assembler->loads.at && load < assembler->loads.at + assembler->loads.count);
    kp_module_destroy(load->module);
    free(load->path);
    *load = assembler->loads.at[--assembler->loads.count];
}

static struct kp_partial_load *find_load(const struct kp_module_assembler *assembler, uint32_t tid)
{
    KP_EACH(load, &assembler->loads)
        if (load->tid == tid)
            return load;
    return NULL;
}

static struct kp_address_range range_in(const __u64 *values)
{
    return (struct kp_address_range){.start = values[0], .size = values[1]};
}

static void begin_load(struct kp_module_assembler *assembler, const struct watch_event *event)
{
    struct kp_partial_load *load = find_load(assembler, event->tid);

    if (load && (event->type == WATCH_PLACED || load->module))
        drop_load(assembler, KP_TAKE(load));
    if (!load) {
        load = kp_vec_add(&assembler->loads);
        *load = (struct kp_partial_load){.tid = event->tid, .since = event->time};
    }
    if (event->type == WATCH_PLACED)
        return;
    struct kp_module *module = load->module = kp_module_create(event->text, event->module);

    module->from = load->since;
    module->ranges[KP_MODULE_TEXT] = range_in(&event->values[0]);
    module->ranges[KP_MODULE_INIT] = range_in(&event->values[2]);
    if (!event->scanned) {
        module->loaded_at = event->time;
        module->loader = event->tid;
        module->loader_tgid = event->tgid;
    }
}

static void add_symbol(struct kp_partial_load *load, const struct watch_event *event)
{
    uint64_t info = event->values[2];

    if (ELF64_ST_TYPE(info) == STT_FILE)
        load->file = kp_symtab_text(&load->module->symbols, event->text);
    else
        kp_module_add_symbol(load->module, event->text, range_in(event->values),
                             ELF64_ST_BIND(info) == STB_LOCAL ? load->file : 0);
}

static void complete_load(const struct kp_watcher_setup *setup, struct kp_partial_load *load,
                          const struct watch_event *event)
{
    struct kp_module *module = load->module;
    bool going = event->values[0] != WATCH_LIVE && event->values[0] != WATCH_COMING;

    if (event->scanned && (going || !*module->image.name))
        return;
    if (event->values[0] == WATCH_LIVE)
        module->until[KP_MODULE_INIT] = 0;
    module->symbols_left_out = event->values[1];
    module->has_call_sites = event->values[2];
    kp_tell_loaded(setup, KP_TAKE(load->module));
}

static void continue_load(struct kp_module_assembler *assembler, struct kp_partial_load *load,
                          const struct watch_event *event)
{
    if (event->type != WATCH_SECTION && event->type != WATCH_NOTE && !load->finished) {
        kp_module_finish(load->module);
        load->finished = true;
    }
    switch (event->type) {
    case WATCH_SECTION:
        kp_module_add_section(load->module, event->text, event->values[0]);
        break;
    case WATCH_NOTE:
        load->module->image.id = kp_build_id_in_notes(event->text, WATCH_NOTE_SIZE);
        break;
    case WATCH_SYMBOL:
        add_symbol(load, event);
        break;
    case WATCH_CALL_SITE:
        kp_vec_push(&load->module->call_sites, event->values[0]);
        break;
    case WATCH_PATH_PART:
        kp_replace_string(&load->path, kp_format("/%s%s", event->text, kp_text_or(load->path, "")));
        break;
    case WATCH_PATH_END:
        if (load->path)
            kp_vec_push(&load->module->paths, KP_TAKE(load->path));
        break;
    default:
        complete_load(assembler->setup, load, event);
        drop_load(assembler, load);
    }
}

static void end_module(struct kp_module_assembler *assembler, const struct watch_event *event)
{
    KP_TELL(assembler->setup, .type = KP_MODULE_UNLOADED, .handle = event->module,
            .time = event->time);
    /* It may be going while a scan describes it. */
    KP_EACH(load, &assembler->loads)
        if (load->module && load->module->handle == event->module)
            kp_module_end(load->module, event->time);
}

static void take_request(const struct kp_watcher_setup *setup, const struct watch_event *event)
{
    static const enum kp_module_event_type types[] = {[WATCH_MARK] = KP_MODULE_MARK,
                                                      [WATCH_PAUSE] = KP_MODULE_PAUSE,
                                                      [WATCH_RESUME] = KP_MODULE_RESUME,
                                                      [WATCH_SNAPSHOT] = KP_MODULE_SNAPSHOT};
    uint64_t request = event->values[0];

    if (request >= WATCH_MARK && request <= WATCH_SNAPSHOT)
        KP_TELL(setup, .type = types[request], .time = event->time, .text = event->text);
}

void kp_module_assembler_take(struct kp_module_assembler *assembler, const void *bytes, size_t size)
{
    struct watch_event event = {0};

    memcpy(&event, bytes, KP_MIN(size, sizeof event - 1));
    struct kp_partial_load *load = find_load(assembler, event.tid);

    if (event.type == WATCH_PLACED || event.type == WATCH_MODULE)
        begin_load(assembler, &event);
    else if (event.type == WATCH_INIT_DONE)
        KP_TELL(assembler->setup, .type = KP_MODULE_INIT_DONE, .handle = event.module,
                .time = event.time);
    else if (event.type == WATCH_FREED)
        end_module(assembler, &event);
    else if (event.type == WATCH_REQUEST)
        take_request(assembler->setup, &event);
    else if (load && load->module && load->module->handle == event.module)
        continue_load(assembler, load, &event);
}

void kp_module_assembler_caught_up(struct kp_module_assembler *assembler, uint64_t now)
{
    uint64_t oldest = KP_FOREVER;

    for (size_t i = assembler->loads.count; i--;) {
        if (assembler->loads.at[i].since + KP_LONGEST_LOAD < now)
            drop_load(assembler, &assembler->loads.at[i]);
        else
            oldest = KP_MIN(oldest, assembler->loads.at[i].since);
    }
    KP_TELL(assembler->setup, .type = KP_MODULE_LOADING, .time = oldest);
}

void kp_module_assembler_drop_loads(struct kp_module_assembler *assembler)
{
    while (assembler->loads.count)
        drop_load(assembler, assembler->loads.at);
}

void kp_module_assembler_release(struct kp_module_assembler *assembler)
{
    kp_module_assembler_drop_loads(assembler);
    kp_vec_release(&assembler->loads);
}
