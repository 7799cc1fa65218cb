#include "trace/target/modules.h"

#include "base/suggestion.h"
#include "modules/from_sysfs.h"

/* The words of a command, and those within a word that is a shell's script. */
static void split_command(const struct kp_strings *command, struct kp_strings *words)
{
    KP_EACH(word, command) {
        KP_AUTO_FREE char *copy = kp_strdup(*word);

        kp_strings_add(words, *word);
        for (char *rest = copy, *part; (part = strsep(&rest, " \t\n;&|()'\""));)
            if (*part)
                kp_strings_add_new(words, part);
    }
}

/* Looks for the module's file in the command. Returns whether the command speaks of it at all. */
static bool find_in_command(const struct kp_strings *command, char **name, char **file)
{
    KP_AUTO_STRINGS struct kp_strings words = {0};
    bool mentioned = false;

    split_command(command, &words);
    KP_EACH(word, &words) {
        KP_AUTO_FREE char *guess = kp_module_name(*word), *inner = kp_module_file_name(*word);

        if (!kp_same_word(guess, *name) && !(inner && kp_same_word(inner, *name)))
            continue;
        mentioned = true;
        if (inner && !*file) {
            *file = kp_strdup(*word);
            kp_replace_string(name, KP_TAKE(inner));
        }
    }
    return mentioned;
}

static struct kp_live_module *find_loaded(const struct kp_live_symbols *symbols, const char *name)
{
    struct kp_live_module *exact = *name ? kp_live_symbols_module(symbols, name) : NULL;

    KP_EACH(module, &symbols->modules)
        if (!exact && *name && kp_same_word((*module)->name, name))
            return *module;
    return exact;
}

static bool is_module_name(const char *name)
{
    const char *letter = name;

    while (isalnum((unsigned char)*letter) || *letter == '_')
        letter++;
    return *name && !*letter;
}

static struct kp_error *check_awaitable(const struct kp_traced_module *module, bool has_command,
                                        bool mentioned, const struct kp_live_symbols *symbols)
{
    const char *name = module->image.name;
    struct kp_suggestion suggestion = {.typed = name};

    if (is_module_name(name) && (module->file || mentioned))
        return NULL;
    KP_EACH(other, &symbols->modules)
        kp_suggestion_offer(&suggestion, (*other)->name);
    if (suggestion.best[0])
        return kp_error_new("no module %s is loaded; did you mean %s?%s", name, suggestion.best,
                            has_command ? " If the command loads it, name its .ko file" : "");
    if (has_command && is_module_name(name))
        return NULL;
    return kp_error_new(
        "no module %s is loaded; load it first, or trace its loading with "
        "'kp_calls %s -- modprobe %s'; if it is built in, give the vmlinux with -p DIR",
        name, name, name);
}

struct kp_error *kp_traced_modules_add(kp_traced_modules *modules, const char *word,
                                       const struct kp_strings *command,
                                       const struct kp_live_symbols *symbols)
{
    KP_AUTO_FREE char *name = kp_module_file_name(word), *file = name ? kp_strdup(word) : NULL;

    if (!name)
        name = kp_module_name(word);
    bool mentioned = find_in_command(command, &name, &file);
    struct kp_live_module *live = find_loaded(symbols, name);
    const char *true_name = live ? live->name : name;

    struct kp_traced_module *known = kp_traced_modules_named(modules, true_name);

    if (known) {
        free(KP_TAKE(known->picked));
        return NULL;
    }
    kp_vec_push(modules, (struct kp_traced_module){
                             .image = kp_image_make(KP_IMAGE_MODULE, NULL, true_name, NULL),
                             .file = KP_TAKE(file),
                             .awaited = !live,
                             .exit_function = KP_NONE});
    if (!live)
        return check_awaitable(kp_vec_last(modules), command->count, mentioned, symbols);
    kp_traced_module_attach(kp_vec_last(modules), live);
    return NULL;
}

void kp_traced_module_attach(struct kp_traced_module *module, struct kp_live_module *live)
{
    module->live = live;
    if (!kp_build_id_is_made_up(&live->code->image.id))
        module->image.id = live->code->image.id;
}

bool kp_traced_module_has(const struct kp_traced_module *module,
                          const struct kp_live_symbol *symbol)
{
    while (module->picked && symbol > module->live->symbols.at &&
           symbol[-1].address == symbol->address)
        symbol--;
    return !module->picked || module->picked[symbol - module->live->symbols.at];
}

struct kp_traced_module *kp_traced_modules_named(const kp_traced_modules *modules, const char *name)
{
    KP_EACH(module, modules)
        if (kp_equal(module->image.name, name))
            return module;
    return NULL;
}

char *kp_traced_modules_join(const kp_traced_modules *modules, const char *separator)
{
    struct kp_buf text = {0};

    KP_EACH(module, modules)
        kp_buf_printf(&text, "%s%s", kp_buf_separator(&text, separator), module->image.name);
    return kp_buf_text(&text);
}

void kp_traced_modules_release(kp_traced_modules *modules)
{
    KP_EACH(module, modules) {
        kp_image_release(&module->image);
        kp_names_release(&module->probed);
        free(module->file);
        free(module->picked);
    }
    kp_vec_release(modules);
}

bool kp_word_is_module(const char *word)
{
    KP_AUTO_FREE char *name = kp_module_name(word), *inner = kp_module_file_name(word);
    KP_AUTO_STRINGS struct kp_strings loaded = {0};
    struct kp_host machine = kp_host_live(NULL, NULL);

    kp_host_list(&machine, &loaded, "/sys/module");
    int found = kp_find_word((const char *const *)loaded.at, loaded.count, name);

    return inner || (found >= 0 && kp_sysfs_module_handle(&machine, loaded.at[found]));
}
