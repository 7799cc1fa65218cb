#include "trace/target/excerpts.h"

#include <errno.h>
#include <unistd.h>

#include "trace/target/choice.h"

#define FUNCTION_TAG "function:"

static bool is_pattern(const char *word)
{
    return kp_starts_with(word, "source:") || kp_starts_with(word, FUNCTION_TAG);
}

static bool is_in_code(const struct kp_live_module *live, uint64_t text_start, uint64_t address,
                       const struct kp_symtab *code)
{
    uint64_t end;

    if (!live->code)
        return kp_symtab_find(code, "", address - text_start);
    const struct kp_module_section *section = kp_module_section_at(live->code, address, &end);

    return section && kp_symtab_find(code, section->name, address - section->address);
}

/* Marks the symbols that a word means. A glob needs no file, as the symbols have their names. */
static struct kp_error *pick(const struct kp_live_module *live, const struct kp_image *image,
                             const char *word, const struct kp_excerpt_cutter *cutter, bool *picked)
{
    const struct kp_live_symbol *text = kp_live_module_find(live, "_stext");
    KP_AUTO(kp_excerpt) excerpt = KP_NEW(struct kp_excerpt);
    bool by_name = kp_starts_with(word, FUNCTION_TAG), any = false;

    if (!by_name)
        KP_TRY(cutter->cut(cutter->context, image, word, excerpt));
    for (size_t i = 0, first = 0; i < live->symbols.count; i++) {
        const struct kp_live_symbol *symbol = &live->symbols.at[i];

        if (symbol->address != live->symbols.at[first].address)
            first = i;
        if (by_name ? kp_pattern_names(word + strlen(FUNCTION_TAG), symbol->name)
                    : is_in_code(live, text ? text->address : 0, symbol->address, &excerpt->code))
            any = picked[first] = true;
    }
    if (any)
        return NULL;
    return kp_error_with_code(kp_error_new("%s has no function of %s", image->name, word), ENOENT);
}

static struct kp_error *add_from(kp_traced_modules *modules, struct kp_live_module *live,
                                 const char *word, const struct kp_excerpt_cutter *cutter)
{
    struct kp_image kernel = {.kind = KP_IMAGE_KERNEL, .name = "vmlinux", .path = ""};
    const struct kp_image *image = live->code ? &live->code->image : &kernel;
    KP_AUTO_FREE bool *picked = KP_NEW_ARRAY(bool, live->symbols.count);
    KP_AUTO_FREE char *name = is_pattern(word) ? kp_strdup(image->name) : kp_module_name(word);

    kernel.id = kp_build_id_in_file("/sys/kernel/notes");
    KP_TRY(pick(live, image, word, cutter, picked));
    struct kp_traced_module *known = kp_traced_modules_named(modules, name);

    for (size_t i = 0; known && known->picked && i < live->symbols.count; i++)
        known->picked[i] |= picked[i];
    if (!known)
        kp_vec_push(modules, (struct kp_traced_module){
                                 .image = kp_image_make(image->kind, &image->id, name, NULL),
                                 .live = live,
                                 .picked = KP_TAKE(picked),
                                 .exit_function = KP_NONE});
    return NULL;
}

/* The code is ENOENT if the word means nothing. */
static struct kp_error *add_excerpts(kp_traced_modules *modules, const char *word,
                                     const struct kp_live_symbols *symbols,
                                     const struct kp_excerpt_cutter *cutter)
{
    KP_AUTO(kp_error) of_kernel = add_from(modules, symbols->modules.at[0], word, cutter);
    bool in_modules = false;

    for (size_t i = 1; is_pattern(word) && i < symbols->modules.count; i++)
        in_modules |= kp_succeeded(add_from(modules, symbols->modules.at[i], word, cutter));
    if (!in_modules)
        return KP_TAKE(of_kernel);
    if (of_kernel && of_kernel->code != ENOENT)
        kp_note(cutter->notes, "some code may be left out: %s", of_kernel->message);
    return NULL;
}

static struct kp_error *add_word(kp_traced_modules *modules, const char *word,
                                 const struct kp_strings *command,
                                 const struct kp_live_symbols *symbols,
                                 const struct kp_excerpt_cutter *cutter)
{
    if (is_pattern(word))
        return add_excerpts(modules, word, symbols, cutter);
    if (kp_image_matches(&(struct kp_image){.kind = KP_IMAGE_KERNEL, .name = "vmlinux", .path = ""},
                         word))
        return kp_error_usage("the whole kernel is too much to trace; name a driver that is built "
                              "in, or pick its code with source:PATH or function:'PREFIX*'");
    if (kp_is_driver_name(word) && !kp_word_is_module(word)) {
        KP_AUTO(kp_error) error = add_excerpts(modules, word, symbols, cutter);

        if (!error || error->code != ENOENT)
            return KP_TAKE(error);
    }
    if (access("/proc/modules", F_OK) != 0)
        return kp_error_new("this kernel has no modules, and %s is not known to be built in; run "
                            "it on the machine where the driver is, or pick its code with "
                            "function:'PREFIX*'",
                            word);
    return kp_traced_modules_add(modules, word, command, symbols);
}

struct kp_error *kp_traced_drivers_find(kp_traced_modules *modules, const char *typed,
                                        const struct kp_strings *command,
                                        const struct kp_live_symbols *symbols,
                                        const struct kp_excerpt_cutter *cutter)
{
    KP_AUTO_STRINGS struct kp_strings words = {0};

    if (access(typed, F_OK) == 0)
        kp_strings_add(&words, typed);
    else
        kp_excerpt_split_words(typed, &words);
    KP_EACH(word, &words)
        KP_TRY(add_word(modules, *word, command, symbols, cutter));
    if (!words.count)
        return kp_error_usage("name a module, as in kp_calls dpNic --duration=5");
    return NULL;
}
