#include "image/proc_text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

static char *next_word(char **line)
{
    char *word = *line;

    while (is_blank(*word))
        word++;
    char *end = word;
    while ((unsigned char)*end > ' ' || (*end && !is_blank(*end)))
        end++;
    *line = end + (*end != '\0');
    *end = '\0';
    return word;
}

static bool parse_hex(const char *word, uint64_t *value)
{
    size_t length = 0;

    if (kp_starts_with(word, "0x"))
        word += 2;
    /* strtoull() took a tenth of the daemon's start, on kallsyms. */
    for (*value = 0; isxdigit((unsigned char)word[length]); length++) {
        int digit =
            isdigit((unsigned char)word[length]) ? word[length] - '0' : (word[length] & 15) + 9;

        *value = *value << 4 | (uint64_t)digit;
    }
    return length && length <= 16 && !word[length];
}

bool kp_parse_ksym(char *line, struct kp_ksym *symbol)
{
    bool has_address = parse_hex(next_word(&line), &symbol->address);
    const char *type = next_word(&line);

    symbol->code = (*type | ' ') == 't' || (*type | ' ') == 'w';
    symbol->name = next_word(&line);
    char *module = next_word(&line);
    if (*module)
        *strchrnul(module, ']') = '\0';
    symbol->module = module + (*module == '[');
    return has_address && strlen(type) == 1 && *symbol->name;
}

bool kp_parse_listed_module(char *line, struct kp_listed_module *module)
{
    *module = (struct kp_listed_module){.name = next_word(&line)};
    bool has_size = kp_parse_number(next_word(&line), &module->size);
    for (const char *word; *(word = next_word(&line));) {
        module->live |= kp_equal(word, "Live");
        if (kp_starts_with(word, "0x") && !parse_hex(word, &module->address))
            module->address = 0;
    }
    return has_size && *module->name != '.' && !strchr(module->name, '/');
}

bool kp_parse_listed_mapping(char *line, struct kp_listed_mapping *mapping)
{
    char *end = next_word(&line);
    const char *start = strsep(&end, "-");

    mapping->executable = strchr(next_word(&line), 'x');
    bool valid = end && parse_hex(start, &mapping->start) && parse_hex(end, &mapping->end) &&
                 parse_hex(next_word(&line), &mapping->offset);
    next_word(&line);
    valid = valid && kp_parse_number(next_word(&line), &mapping->inode);
    mapping->path = line + strspn(line, " ");
    return valid && mapping->start < mapping->end;
}

struct kp_error *kp_kallsyms_read(const char *path, bool (*visit)(void *, const struct kp_ksym *),
                                  void *context)
{
    int fd = kp_open_regular(path);

    if (fd < 0)
        return kp_error_os(errno, "cannot read %s", path);
    FILE *file = kp_allocated(fdopen(fd, "r"));
    struct kp_ksym symbol;
    char buffer[1 << 14];

    setvbuf(file, buffer, _IOFBF, sizeof buffer); /* /proc suggests 1 KiB */
    for (char line[1024]; fgets_unlocked(line, sizeof line, file);)
        if (kp_parse_ksym(line, &symbol) && !visit(context, &symbol))
            break;
    struct kp_error *error = NULL;

    if (ferror(file))
        error = kp_error_os(errno, "cannot read %s", path);
    fclose(file);
    return error;
}

static bool look_for_start(void *address, const struct kp_ksym *symbol)
{
    if (!kp_equal(symbol->name, "_stext"))
        return true;
    *(uint64_t *)address = symbol->address;
    return false;
}

uint64_t kp_kallsyms_text_start(const char *path)
{
    uint64_t address = 0;

    kp_error_destroy(kp_kallsyms_read(path, look_for_start, &address));
    return address;
}

struct kernel_scan {
    struct kp_symtab *table;
    uint64_t start, end;
    uint64_t init_start, init_end; /* long freed, but at the root of the first CPU's idle stack */
    uint64_t last;
    bool unsorted;
};

static bool add_kernel_symbol(void *context, const struct kp_ksym *symbol)
{
    struct kernel_scan *scan = context;

    const struct {
        const char *name;
        uint64_t *address;
    } bounds[] = {{"_stext", &scan->start},
                  {"_etext", &scan->end},
                  {"_sinittext", &scan->init_start},
                  {"_einittext", &scan->init_end}};

    if (*symbol->module)
        return true;
    for (size_t i = 0; symbol->name[0] == '_' && symbol->name[1] != '_' && i < KP_COUNT(bounds);
         i++)
        if (kp_equal(symbol->name, bounds[i].name))
            *bounds[i].address = symbol->address;
    scan->unsorted |= symbol->address < scan->last;
    scan->last = symbol->address;
    if (symbol->code)
        kp_symtab_add(scan->table, symbol->name, (struct kp_symbol){.offset = symbol->address});
    /* In order of address, no code follows the init text. */
    return scan->unsorted || !scan->end || !scan->init_end;
}

struct kp_error *kp_kallsyms_kernel_table(const char *path, struct kp_symtab *table)
{
    struct kernel_scan scan = {.table = table};
    size_t kept = 0;

    assert(!table->symbols.count);
    kp_names_add(&table->sections, "");
    KP_TRY(kp_kallsyms_read(path, add_kernel_symbol, &scan));
    KP_EACH(symbol, &table->symbols) {
        bool is_init = scan.init_start && symbol->offset >= scan.init_start;
        uint64_t end = is_init ? scan.init_end : scan.end;

        if (scan.start && symbol->offset >= scan.start && symbol->offset < end)
            table->symbols.at[kept++] =
                (struct kp_symbol){.offset = symbol->offset - scan.start,
                                   .name = symbol->name,
                                   .size = (uint32_t)KP_MIN(end - symbol->offset, UINT32_MAX),
                                   .unsized = true};
    }
    table->symbols.count = kept;
    kp_symtab_finish(table);
    if (!kept)
        return kp_error_new("%s has no kernel addresses", path);
    return NULL;
}

/* ELFNOTE() in include/linux/elfnote.h makes _note_N, and by Linux 7.3 __UNIQUE_ID_note_N. */
static bool is_always_local(const struct kp_ksym *symbol)
{
    if (symbol->code)
        return strchr(symbol->name, '.') && !kp_symbol_is_marker(symbol->name);
    return kp_starts_with(symbol->name, "_note_") ||
           kp_starts_with(symbol->name, "__UNIQUE_ID_note");
}

void kp_strip_check_add(struct kp_strip_check *check, const struct kp_ksym *symbol)
{
    if (*symbol->module && kp_equal(symbol->name, "__this_module"))
        kp_names_add(&check->with_data, symbol->module);
    if (*symbol->module && is_always_local(symbol))
        kp_names_add(&check->with_locals, symbol->module);
}

enum kp_stripping kp_strip_check_judge(const struct kp_strip_check *check, const char *module)
{
    if (kp_names_find(&check->with_locals, module) != KP_NONE)
        return KP_UNSTRIPPED;
    if (kp_names_find(&check->with_data, module) != KP_NONE)
        return KP_STRIPPED;
    return KP_PERHAPS_STRIPPED;
}

void kp_strip_check_release(struct kp_strip_check *check)
{
    kp_names_release(&check->with_data);
    kp_names_release(&check->with_locals);
}
