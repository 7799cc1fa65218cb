#include "trace/target/new_modules.h"

#include "modules/watcher.h"

/* It holds 90,000 symbols. Unlike the daemon, a trace has no other way to those of init code. */
#define RING_SIZE (16 << 20)

static void take_event(void *context, struct kp_module_event *event)
{
    struct kp_new_modules *modules = context;

    if (event->type == KP_MODULE_LOADED)
        kp_vec_push(&modules->described, KP_TAKE(event->module));
    if (event->type == KP_MODULE_EVENTS_LOST || event->type == KP_MODULE_TRACE_GAP)
        modules->lost = true;
}

static void queue_work(void *context, struct kp_work *work)
{
    struct kp_new_modules *modules = context;

    kp_vec_push(&modules->work, work);
}

void kp_new_modules_watch(struct kp_new_modules *modules, const struct kp_search *search)
{
    modules->host = kp_host_live(queue_work, modules);
    modules->setup = (struct kp_watcher_setup){.host = &modules->host,
                                               .listen = take_event,
                                               .context = modules,
                                               .search = search,
                                               .new_loads_only = true,
                                               .call_sites = true,
                                               .ring_size = RING_SIZE};
    modules->watcher = kp_module_watcher_create(&modules->setup);
}

void kp_new_modules_catch_up(struct kp_new_modules *modules)
{
    for (bool more = modules->watcher; more;) {
        uint64_t due = modules->watcher->read(modules->watcher, kp_monotonic());

        more = due != KP_FOREVER || modules->work.count;
        for (size_t i = 0; i < modules->work.count; i++) {
            struct kp_work *work = modules->work.at[i];

            work->run(work);
            work->done(work);
        }
        modules->work.count = 0;
    }
}

struct kp_module *kp_new_modules_take(struct kp_new_modules *modules, const char *name,
                                      uint32_t loader)
{
    for (size_t i = 0; i < modules->described.count; i++) {
        struct kp_module *module = modules->described.at[i];

        if (module->loader == loader && kp_equal(module->image.name, name)) {
            kp_vec_erase(&modules->described, i, 1);
            return module;
        }
    }
    return NULL;
}

void kp_new_modules_stop(struct kp_new_modules *modules)
{
    kp_new_modules_catch_up(modules);
    kp_module_watcher_destroy(KP_TAKE(modules->watcher));
}

void kp_new_modules_release(struct kp_new_modules *modules)
{
    kp_new_modules_stop(modules);
    KP_EACH(module, &modules->described)
        kp_module_destroy(*module);
    kp_vec_release(&modules->described);
    kp_vec_release(&modules->work);
}
