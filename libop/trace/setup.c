#include "trace/setup.h"

#include <assert.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/target/entry_points.h"
#include "trace/target/module_file.h"
#include "trace/tasks.h"

#define PROGRESS_INTERVAL (2 * KP_SECOND)

struct setup {
    struct kp_trace *trace;
    struct kp_cost_trial trial;
    uint64_t progress_due;
};

/* Tells what comes next if the user has been waiting. `total` is 0 for work that is not counted. */
static struct kp_error *step(struct setup *setup, const char *what, size_t done, size_t total)
{
    const struct kp_calls_host *host = setup->trace->host;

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
    struct kp_trace *trace = setup->trace;
    const struct kp_calls_options *options = trace->options;

    KP_TRY(kp_cost_trial_find(&setup->trial, trace->symbols.modules.at[0]));
    KP_TRY(kp_tracer_create(&(struct kp_tracer_options){.buffer_size = options->buffer_size,
                                                        .probes = options->probes,
                                                        .wakeups = options->choice.limits.count,
                                                        .marker = setup->trial.symbols[0]->name,
                                                        .notes = trace->host->notes},
                            &trace->tracer));
    if (trace->tracer->why_not_graph)
        KP_REMARK(trace, KP_REMARK_PROBES_INSTEAD, trace->tracer->why_not_graph);
    trace->resolver.by_probes = !kp_tracer_uses_graph(trace->tracer);
    return kp_cost_trial_add(&setup->trial, trace->tracer, !options->no_callers);
}

static bool wants_an_exit(const struct kp_trace *trace)
{
    KP_EACH(module, &trace->modules) {
        const struct kp_live_symbol *exit =
            module->live ? kp_live_module_find(module->live, "cleanup_module") : NULL;

        if (module->awaited || (exit && kp_traced_functions_want(&trace->functions, module, exit)))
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

static void complete_symbols(const struct kp_trace *trace, const struct kp_traced_module *module)
{
    if (module->live->stripping == KP_UNSTRIPPED || module->picked)
        return;
    KP_AUTO(kp_elf)
    file = trace->host->open_module(trace->host->context, &module->image, module->file);

    if (file)
        kp_module_file_complete(file, module->live);
}

static struct kp_error *add_loaded(struct setup *setup, struct kp_traced_module *module)
{
    struct kp_trace *trace = setup->trace;
    size_t done = 0, total = 0;

    complete_symbols(trace, module);

    KP_EACH(symbol, &module->live->symbols)
        total += kp_traced_functions_want(&trace->functions, module, symbol);
    KP_EACH(symbol, &module->live->symbols) {
        if (!kp_traced_functions_want(&trace->functions, module, symbol) ||
            symbol->function != KP_NONE)
            continue;
        if (trace->resolver.by_probes)
            KP_TRY(step(setup, "placing probes", done++, total));
        if (add_to_tracer(trace->tracer, module->live, symbol))
            kp_traced_functions_add(&trace->functions, module, symbol);
        else
            kp_traced_functions_refuse(&trace->functions, module, symbol,
                                       trace->resolver.exits_marked);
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
        if ((function == functions.at || function[-1].location != function->location) &&
            !function->shared_name && !strstr(function->name, ".cold") &&
            kp_function_choice_wants(&setup->trace->options->choice, function->name) &&
            kp_tracer_await(setup->trace->tracer, function->name, module->image.name))
            kp_names_add(&module->probed, function->name);
    }
    return NULL;
}

static struct kp_error *add_awaited(struct setup *setup, struct kp_traced_module *module)
{
    struct kp_trace *trace = setup->trace;
    KP_AUTO_STRINGS struct kp_strings globs = {0};

    if (trace->resolver.by_probes)
        return await_by_probes(setup, module);
    kp_function_choice_list_globs(&trace->options->choice, &globs);
    KP_EACH(glob, &globs)
        kp_tracer_await(trace->tracer, *glob, module->image.name);
    return NULL;
}

/* A call that began before tracing, such as that of a thread's main function, is never seen. */
static void list_seen_whole(const struct kp_trace *trace, const struct kp_traced_module *module,
                            const struct kp_names *open, struct kp_names *names)
{
    KP_EACH(symbol, &module->live->symbols) {
        KP_AUTO_FREE char *listed = kp_format("%.*s [%s]", (int)strcspn(symbol->name, "."),
                                              symbol->name, module->image.name);

        if (symbol->function != KP_NONE && symbol->function != module->exit_function &&
            kp_names_find(open, listed) == KP_NONE)
            kp_names_add(names, trace->functions.list.at[symbol->function].symbol->name);
    }
}

/* `open` is NULL if it is not known which functions are under way. */
static void record_callers(struct kp_trace *trace, const struct kp_traced_module *module,
                           const struct kp_names *open)
{
    KP_AUTO(kp_elf) file = NULL;
    KP_AUTO_NAMES struct kp_names seen_whole = {0};
    KP_AUTO_NAMES struct kp_names internal = {0};

    if (open && !module->picked)
        file = trace->host->open_module(trace->host->context, &module->image, module->file);
    if (file) {
        list_seen_whole(trace, module, open, &seen_whole);
        kp_find_internal_functions(file, &seen_whole, &internal);
    }
    KP_EACH(symbol, &module->live->symbols) {
        if (symbol->function == KP_NONE || symbol->function == module->exit_function ||
            !kp_traced_module_has(module, symbol))
            continue;
        if (kp_names_find(&internal, symbol->name) != KP_NONE)
            trace->tally.counts.functions.at[symbol->function].internal = true;
        else
            for (size_t i = kp_live_module_aliases(module->live, symbol); i--;)
                kp_tracer_record_caller(trace->tracer, symbol[i].name, module->live->name);
    }
}

static void record_all_callers(struct kp_trace *trace)
{
    KP_AUTO_NAMES struct kp_names open = {0};

    if (trace->options->no_callers || trace->resolver.by_probes)
        return;
    bool known = kp_tasks_list_open_functions(&open);

    KP_EACH(module, &trace->modules)
        if (module->live)
            record_callers(trace, module, known ? &open : NULL);
}

static struct kp_error *explain(struct kp_trace *trace, const char *pattern)
{
    if (kp_traced_functions_match(&trace->functions, pattern))
        return NULL;
    kp_trace_list_inlined(trace);
    return kp_traced_functions_explain(&trace->functions, &trace->modules, pattern);
}

struct kp_error *kp_trace_check_names(struct kp_trace *trace)
{
    const struct kp_function_choice *choice = &trace->options->choice;
    KP_AUTO_STRINGS struct kp_strings singled_out = {0};

    KP_EACH(pattern, &choice->functions) {
        KP_AUTO_ERROR struct kp_error *error = explain(trace, *pattern);

        if (error && !trace->functions.list.count && pattern == kp_vec_last(&choice->functions))
            return KP_TAKE(error);
        if (error)
            KP_REMARK(trace, KP_REMARK_NOT_TRACED, error->message);
        if (error && error->code == ENOENT)
            kp_vec_push(&trace->functions.untraced,
                        (struct kp_untraced_function){.symbol = *pattern, .reason = "no match"});
    }
    kp_function_choice_list_singled_out(choice, &singled_out);
    KP_EACH(pattern, &singled_out)
        KP_TRY(explain(trace, *pattern));
    return explain(trace, "*");
}

bool kp_trace_awaits_module(const struct kp_trace *trace)
{
    KP_EACH(module, &trace->modules)
        if (module->awaited)
            return true;
    return false;
}

static void watch_loads(struct kp_trace *trace)
{
    struct kp_search *search = trace->host->search;

    KP_EACH(module, &trace->modules)
        if (module->file)
            kp_strings_add_new(&search->files, module->file);
    kp_new_modules_watch(&trace->new_modules, search);
}

static struct kp_error *add_functions(struct setup *setup)
{
    struct kp_trace *trace = setup->trace;

    trace->resolver.exits_marked = wants_an_exit(trace) && kp_tracer_mark_exits(trace->tracer);
    KP_EACH(module, &trace->modules) {
        if (module->awaited)
            KP_TRY(add_awaited(setup, module));
        else
            KP_TRY(add_loaded(setup, module));
    }
    if (!kp_trace_awaits_module(trace))
        return kp_trace_check_names(trace);
    watch_loads(trace);
    return NULL;
}

static void connect_parts(struct kp_trace *trace)
{
    trace->functions = (struct kp_traced_functions){.choice = &trace->options->choice,
                                                    .counts = &trace->tally.counts,
                                                    .symbols = &trace->symbols};
    trace->resolver = (struct kp_resolver){.modules = &trace->modules,
                                           .functions = &trace->functions,
                                           .new_modules = &trace->new_modules,
                                           .kernel_threads = &trace->kernel_threads};
    trace->tally.kernel_threads = &trace->kernel_threads;
    trace->tally.counts.flows_wanted = (uint32_t)KP_MIN(trace->options->flows, 1000U);
    trace->tally.counts.slow.most_kept = (size_t)trace->options->slow_calls;
}

struct kp_error *kp_trace_set_up(struct kp_trace *trace, const char *modules,
                                 const struct kp_strings *command)
{
    struct setup setup = {.trace = trace, .progress_due = kp_monotonic() + KP_SECOND};
    struct kp_host machine = kp_host_live(NULL, NULL);
    const struct kp_excerpt_cutter cutter = {
        .cut = trace->host->cut, .context = trace->host->context, .notes = trace->host->notes};

    assert(trace->options && trace->host && !trace->tracer);
    connect_parts(trace);
    KP_TRY(kp_live_symbols_read(&trace->symbols, &machine));
    KP_TRY(kp_traced_drivers_find(&trace->modules, modules, command, &trace->symbols, &cutter));
    KP_TRY(step(&setup, "ftrace's buffers and its list of functions", 0, 0));
    KP_TRY(create_tracer(&setup));
    KP_TRY(add_functions(&setup));
    KP_TRY(step(&setup, "reading the modules' code", 0, 0));
    record_all_callers(trace);
    KP_TRY(step(&setup, "patching the code", 0, 0));
    KP_TRY(kp_tracer_attach(trace->tracer));
    KP_TRY(step(&setup, "measuring what a traced call costs", 0, 0));
    KP_TRY(kp_cost_trial_run(&setup.trial, trace->tracer, &trace->tally.counts.cost));
    setup.progress_due = KP_FOREVER;
    return step(&setup, "", 0, 0);
}
