#include "trace/setup.h"

#include <assert.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/target/entry_points.h"
#include "trace/target/module_file.h"
#include "trace/tasks.h"

#define PROGRESS_INTERVAL (2 * KP_SECOND)

struct setup {
    struct kp_calls_run *run;
    struct kp_cost_trial trial;
    uint64_t progress_due;
};

/* Tells what comes next if the user has been waiting. `total` is 0 for work that is not counted. */
static struct kp_error *step(struct setup *setup, const char *what, size_t done, size_t total)
{
    const struct kp_calls_host *host = setup->run->host;

    if (host->interrupted(host->context))
        return kp_error_with_code(kp_error_new("interrupted before anything was traced"), EINTR);
    if (kp_monotonic() < setup->progress_due)
        return NULL;
    setup->progress_due = kp_monotonic() + PROGRESS_INTERVAL;
    if (total)
        kp_note(host->notes, "setting up: %s, %zu of %zu", what, done, total);
    else
        kp_note(host->notes, "setting up: %s", what);
    return NULL;
}

static struct kp_error *create_tracer(struct setup *setup)
{
    struct kp_calls_run *run = setup->run;
    const struct kp_calls_options *options = run->options;

    KP_TRY(kp_cost_trial_find(&setup->trial, run->symbols.modules.at[0]));
    KP_TRY(kp_tracer_create(&(struct kp_tracer_options){options->buffer_size, options->probes,
                                                        options->choice.limits.count,
                                                        setup->trial.symbols[0]->name,
                                                        run->host->notes},
                            &run->tracer));
    if (run->tracer->why_not_graph)
        kp_calls_run_remark(run, true,
                            "%s, so this run falls back to probes, which cost more and are slow to "
                            "set up",
                            run->tracer->why_not_graph);
    run->resolver.by_probes = !kp_tracer_uses_graph(run->tracer);
    return kp_cost_trial_add(&setup->trial, run->tracer, !options->no_callers);
}

static bool wants_an_exit(const struct kp_calls_run *run)
{
    KP_EACH(module, &run->modules) {
        const struct kp_live_symbol *exit =
            module->live ? kp_live_module_find(module->live, "cleanup_module") : NULL;

        if (module->awaited ||
            (exit && kp_traced_functions_want(&run->functions, module->live, exit)))
            return true;
    }
    return false;
}

/* ftrace lists a function under one of its aliases, while a probe goes by the address. */
static bool add_to_tracer(struct kp_tracer *tracer, const struct kp_live_module *live,
                          const struct kp_live_symbol *symbol)
{
    size_t tries = kp_tracer_uses_graph(tracer) ? kp_live_module_aliases(live, symbol) : 1;
    bool added = false;

    for (size_t i = 0; i < tries; i++)
        added |= kp_tracer_add(tracer, symbol[i].name, live->name, symbol->address);
    return added;
}

static void complete_symbols(const struct kp_calls_run *run, const struct kp_traced_module *module)
{
    if (module->live->stripping == KP_UNSTRIPPED)
        return;
    KP_AUTO(kp_elf) file = run->host->open_module(run->host->context, &module->image, module->file);

    if (file)
        kp_module_file_complete(file, module->live);
}

static struct kp_error *add_loaded(struct setup *setup, struct kp_traced_module *module)
{
    struct kp_calls_run *run = setup->run;
    size_t done = 0, total = 0;

    complete_symbols(run, module);

    KP_EACH(symbol, &module->live->symbols)
        total += kp_traced_functions_want(&run->functions, module->live, symbol);
    KP_EACH(symbol, &module->live->symbols) {
        if (!kp_traced_functions_want(&run->functions, module->live, symbol))
            continue;
        if (run->resolver.by_probes)
            KP_TRY(step(setup, "placing probes", done++, total));
        if (add_to_tracer(run->tracer, module->live, symbol))
            kp_traced_functions_add(&run->functions, module, symbol);
        else
            kp_traced_functions_refuse(&run->functions, module, symbol, run->resolver.exits_marked);
    }
    return NULL;
}

/* Only a function's name can place a probe in a module that is not there yet. */
static struct kp_error *await_by_probes(struct setup *setup, struct kp_traced_module *module)
{
    KP_AUTO(kp_elf) file = NULL;
    KP_AUTO_VEC kp_file_functions functions = {0};

    if (!module->file)
        return kp_error_new("to place probes in %s before it is loaded, name its .ko file",
                            module->image.name);
    KP_TRY(kp_elf_open(module->file, &file));
    kp_module_file_list_functions(file, &functions);
    KP_EACH(function, &functions) {
        KP_TRY(step(setup, "placing probes", (size_t)(function - functions.at), functions.count));
        if ((function == functions.at || function[-1].place != function->place) &&
            !function->shared_name && !strstr(function->name, ".cold") &&
            kp_function_choice_wants(&setup->run->options->choice, function->name) &&
            kp_tracer_await(setup->run->tracer, function->name, module->image.name))
            kp_names_add(&module->probed, function->name);
    }
    return NULL;
}

static struct kp_error *add_awaited(struct setup *setup, struct kp_traced_module *module)
{
    struct kp_calls_run *run = setup->run;
    KP_AUTO_STRINGS struct kp_strings globs = {0};
    KP_AUTO_ERROR struct kp_error *error =
        run->resolver.watcher ? NULL : kp_load_watcher_create(&run->resolver.watcher);

    if (error)
        kp_calls_run_remark(run, false,
                            "a notrace function may show as never called, as the names of a module "
                            "that loads must come from its file: %s",
                            error->message);
    if (run->resolver.by_probes)
        return await_by_probes(setup, module);
    kp_function_choice_list_globs(&run->options->choice, &globs);
    KP_EACH(glob, &globs)
        kp_tracer_await(run->tracer, *glob, module->image.name);
    return NULL;
}

/* A call that began before tracing, such as that of a thread's main function, is never seen. */
static void list_seen_whole(const struct kp_calls_run *run, const struct kp_traced_module *module,
                            const struct kp_names *open, struct kp_names *names)
{
    KP_EACH(symbol, &module->live->symbols) {
        KP_AUTO_FREE char *listed = kp_format("%.*s [%s]", (int)strcspn(symbol->name, "."),
                                              symbol->name, module->image.name);

        if (symbol->function != KP_NONE && symbol->function != module->exit_function &&
            kp_names_find(open, listed) == KP_NONE)
            kp_names_add(names, run->functions.list.at[symbol->function].symbol->name);
    }
}

/* `open` is NULL if it is not known which functions are under way. */
static void record_callers(struct kp_calls_run *run, const struct kp_traced_module *module,
                           const struct kp_names *open)
{
    KP_AUTO(kp_elf)
    file = open ? run->host->open_module(run->host->context, &module->image, module->file) : NULL;
    KP_AUTO_NAMES struct kp_names seen_whole = {0};
    KP_AUTO_NAMES struct kp_names internal = {0};

    if (file) {
        list_seen_whole(run, module, open, &seen_whole);
        kp_find_internal_functions(file, &seen_whole, &internal);
    }
    KP_EACH(symbol, &module->live->symbols) {
        if (symbol->function == KP_NONE || symbol->function == module->exit_function)
            continue;
        if (kp_names_find(&internal, symbol->name) != KP_NONE)
            run->tally.counts.functions.at[symbol->function].internal = true;
        else
            for (size_t i = kp_live_module_aliases(module->live, symbol); i--;)
                kp_tracer_record_caller(run->tracer, symbol[i].name, module->image.name);
    }
}

static void record_all_callers(struct kp_calls_run *run)
{
    KP_AUTO_NAMES struct kp_names open = {0};

    if (run->options->no_callers || run->resolver.by_probes)
        return;
    bool known = kp_tasks_list_open_functions(&open);

    KP_EACH(module, &run->modules)
        if (module->live)
            record_callers(run, module, known ? &open : NULL);
}

static struct kp_error *explain(struct kp_calls_run *run, const char *pattern)
{
    if (kp_traced_functions_match(&run->functions, pattern))
        return NULL;
    kp_calls_run_list_inlined(run);
    return kp_traced_functions_explain(&run->functions, &run->modules, pattern);
}

struct kp_error *kp_calls_run_check_names(struct kp_calls_run *run)
{
    const struct kp_function_choice *choice = &run->options->choice;
    KP_AUTO_STRINGS struct kp_strings singled_out = {0};

    KP_EACH(pattern, &choice->functions) {
        KP_AUTO_ERROR struct kp_error *error = explain(run, *pattern);

        if (error && !run->functions.list.count && pattern == kp_vec_last(&choice->functions))
            return KP_TAKE(error);
        if (error)
            kp_calls_run_remark(run, true, "%s", error->message);
        if (error && error->code == ENOENT)
            kp_vec_push(&run->functions.untraced,
                        (struct kp_untraced_function){*pattern, "no match"});
    }
    kp_function_choice_list_singled_out(choice, &singled_out);
    KP_EACH(pattern, &singled_out)
        KP_TRY(explain(run, *pattern));
    return explain(run, "*");
}

bool kp_calls_run_awaits_module(const struct kp_calls_run *run)
{
    KP_EACH(module, &run->modules)
        if (module->awaited)
            return true;
    return false;
}

static struct kp_error *add_functions(struct setup *setup)
{
    struct kp_calls_run *run = setup->run;

    run->resolver.exits_marked = wants_an_exit(run) && kp_tracer_mark_exits(run->tracer);
    KP_EACH(module, &run->modules)
        KP_TRY(module->awaited ? add_awaited(setup, module) : add_loaded(setup, module));
    return kp_calls_run_awaits_module(run) ? NULL : kp_calls_run_check_names(run);
}

static void connect_parts(struct kp_calls_run *run)
{
    run->functions =
        (struct kp_traced_functions){&run->options->choice, &run->tally.counts, &run->symbols};
    run->resolver = (struct kp_resolver){
        &run->modules,          &run->functions,    .kernel_threads = &run->kernel_threads,
        run->host->open_module, run->host->context, "/sys/module"};
    run->tally.kernel_threads = &run->kernel_threads;
    run->tally.counts.flows_wanted = (uint32_t)KP_MIN(run->options->flows, 1000U);
    run->tally.counts.slow.most_kept = (size_t)run->options->slow_calls;
}

struct kp_error *kp_calls_run_set_up(struct kp_calls_run *run, const char *modules,
                                     const struct kp_strings *command)
{
    struct setup setup = {run, .progress_due = kp_monotonic() + KP_SECOND};

    assert(run->options && run->host && !run->tracer);
    connect_parts(run);
    if (access("/proc/modules", F_OK) != 0)
        return kp_error_new(
            "this kernel has no modules; run it on the machine where the driver is loaded");
    KP_TRY(kp_live_symbols_read(&run->symbols, "/proc/kallsyms"));
    KP_TRY(kp_traced_modules_find(&run->modules, modules, command, &run->symbols));
    KP_TRY(step(&setup, "ftrace's buffers and its list of functions", 0, 0));
    KP_TRY(create_tracer(&setup));
    KP_TRY(add_functions(&setup));
    KP_TRY(step(&setup, "reading the modules' code", 0, 0));
    record_all_callers(run);
    KP_TRY(step(&setup, "patching the code", 0, 0));
    KP_TRY(kp_tracer_attach(run->tracer));
    KP_TRY(step(&setup, "measuring what a traced call costs", 0, 0));
    KP_TRY(kp_cost_trial_run(&setup.trial, run->tracer, &run->tally.counts.cost));
    setup.progress_due = KP_FOREVER;
    return step(&setup, "", 0, 0);
}
