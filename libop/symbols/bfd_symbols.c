#include "symbols/bfd_symbols.h"

#include <bfd.h>
#include <pthread.h>

#include "base/file.h"

static pthread_mutex_t bfd_in_use = PTHREAD_MUTEX_INITIALIZER;

/* One table of one file, while it is read. It has libbfd from reader_open() until its release. */
struct table_reader {
    const struct kp_elf *file;
    struct kp_symbol_target *target;
    bool complete; /* the full table, in which a symbol with no size ends at the next one */
    bfd *object;
    asymbol **symbols;
    long count;
    uint32_t source_file;
};

static void ignore_message(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

static void *stream_open(bfd *object, void *file)
{
    (void)object;
    return file;
}

/* libbfd takes a short read for the end of the file, and 9p gives those at any place. */
static file_ptr stream_read(bfd *object, void *file, void *to, file_ptr size, file_ptr offset)
{
    int fd = ((struct kp_elf *)file)->fd;

    (void)object;
    if (kp_read_at(fd, to, (size_t)size, (uint64_t)offset))
        return size;
    return errno == ENODATA ? KP_MAX((file_ptr)kp_file_size(fd) - offset, 0) : -1;
}

static int stream_stat(bfd *object, void *file, struct stat *status)
{
    (void)object;
    return fstat(((struct kp_elf *)file)->fd, status);
}

/* Trying each of a multiarch build's formats is slow, and for some machines several fit. */
static const char *format_of(const GElf_Ehdr *header)
{
    static const struct {
        GElf_Half machine;
        unsigned char class;
        const char *name;
    } formats[] = {{EM_X86_64, ELFCLASS64, "elf64-x86-64"},
                   {EM_X86_64, ELFCLASS32, "elf32-x86-64"},
                   {EM_386, ELFCLASS32, "elf32-i386"},
                   {EM_AARCH64, ELFCLASS64, "elf64-littleaarch64"},
                   {EM_ARM, ELFCLASS32, "elf32-littlearm"}};

    for (size_t i = 0; header->e_ident[EI_DATA] == ELFDATA2LSB && i < KP_COUNT(formats); i++)
        if (formats[i].machine == header->e_machine &&
            formats[i].class == header->e_ident[EI_CLASS] && bfd_find_target(formats[i].name, NULL))
            return formats[i].name;
    return NULL;
}

/* After a failed allocation, libbfd may go on to report some other error. */
static struct kp_error *bfd_failure(const struct kp_elf *file)
{
    if (errno == ENOMEM)
        return kp_error_os(errno, "cannot read %s", file->path);
    return kp_error_with_code(
        kp_error_new("cannot read %s: %s", file->path, bfd_errmsg(bfd_get_error())),
        bfd_get_error() == bfd_error_no_memory ? ENOMEM : 0);
}

/* Through callbacks: libbfd takes a memory file's descriptor, which is writable, for an output. */
static bfd *open_as(const struct kp_elf *file, const char *format, char ***candidates)
{
    bfd *object = bfd_openr_iovec(file->path, format, stream_open, (void *)file, stream_read, NULL,
                                  stream_stat);

    if (!object || bfd_check_format_matches(object, bfd_object, candidates))
        return object;
    bfd_error_type reason = bfd_get_error();

    bfd_close(object);
    bfd_set_error(reason);
    return NULL;
}

struct kp_error *kp_bfd_open(const struct kp_elf *file, bfd **object)
{
    KP_AUTO_FREE char **candidates = NULL;

    errno = 0;
    bfd_init();
    bfd_set_error_handler(ignore_message);
    *object = open_as(file, format_of(&file->header), &candidates);
    if (!*object && candidates)
        *object = open_as(file, candidates[0], NULL);
    if (!*object)
        return bfd_failure(file);
    return NULL;
}

static struct kp_error *reader_open(struct table_reader *reader)
{
    GElf_Shdr header;

    pthread_mutex_lock(&bfd_in_use);
    KP_TRY(kp_bfd_open(reader->file, &reader->object));
    if (!reader->complete && !kp_elf_section_of_type(reader->file, SHT_DYNSYM, &header))
        return NULL;
    long size;

    if (reader->complete)
        size = bfd_get_symtab_upper_bound(reader->object);
    else
        size = bfd_get_dynamic_symtab_upper_bound(reader->object);

    if (size < 0)
        return bfd_failure(reader->file);
    reader->symbols = kp_alloc((size_t)size, 1);
    if (reader->complete)
        reader->count = bfd_canonicalize_symtab(reader->object, reader->symbols);
    else
        reader->count = bfd_canonicalize_dynamic_symtab(reader->object, reader->symbols);
    if (reader->count < 0)
        return bfd_failure(reader->file);
    return NULL;
}

static void reader_release(struct table_reader *reader)
{
    free(reader->symbols);
    if (reader->object)
        bfd_close(reader->object);
    pthread_mutex_unlock(&bfd_in_use);
}

static bool find_offset(const struct kp_symbol_target *target, const asymbol *symbol,
                        uint64_t *offset)
{
    uint64_t address = bfd_asymbol_value(symbol);

    if (target->kind == KP_IMAGE_USER)
        return kp_segments_offset(target->segments, address, offset);
    if (target->kind == KP_IMAGE_MODULE) {
        *offset = symbol->value;
        return true;
    }
    *offset = address - target->text_start;
    return target->text_start && address >= target->text_start;
}

static void add_symbol(struct table_reader *reader, const asymbol *symbol, uint64_t size)
{
    const asection *section = symbol->section;
    struct kp_symtab *table = reader->target->table;
    struct kp_symbol entry = {.unsized = !size,
                              .file = symbol->flags & BSF_LOCAL ? reader->source_file : 0};

    if (symbol->flags & BSF_FILE)
        reader->source_file = kp_symtab_text(table, symbol->name);
    if (!(section->flags & SEC_CODE) ||
        (symbol->flags & (BSF_SECTION_SYM | BSF_FILE | BSF_OBJECT)) ||
        symbol->value >= section->size || !find_offset(reader->target, symbol, &entry.offset))
        return;
    entry.size = (uint32_t)KP_MIN(size ? size : section->size - symbol->value, UINT32_MAX);
    entry.section = kp_names_add(&table->sections,
                                 reader->target->kind == KP_IMAGE_MODULE ? section->name : "");
    kp_symtab_add(table, symbol->name, entry);
}

/* libbfd's symbols have no size, but its tables follow the file's own, less the first entry. */
static struct kp_error *add_symbols(struct table_reader *reader)
{
    GElf_Shdr header;
    GElf_Sym entry;
    struct kp_symtab *table = reader->target->table;
    Elf_Data *own = elf_getdata(
        kp_elf_section_of_type(reader->file, reader->complete ? SHT_SYMTAB : SHT_DYNSYM, &header),
        NULL);

    kp_vec_reserve(&table->symbols, table->symbols.count + (size_t)reader->count);
    for (long i = 0; i < reader->count; i++) {
        if (!gelf_getsym(own, (int)i + 1, &entry))
            return kp_error_new("cannot read %s: %s", reader->file->path, elf_errmsg(-1));
        if (entry.st_size || reader->complete)
            add_symbol(reader, reader->symbols[i], entry.st_size);
    }
    return NULL;
}

struct kp_error *kp_bfd_read_symbols(const struct kp_elf *file, struct kp_symbol_target *target)
{
    KP_CLEANUP(reader_release)
    struct table_reader reader = {
        .file = file, .target = target, .complete = file->has[KP_PART_SYMBOLS]};

    KP_TRY(reader_open(&reader));
    for (long i = 0; target->kind == KP_IMAGE_KERNEL && i < reader.count && !target->text_start;
         i++)
        if (kp_equal(reader.symbols[i]->name, "_stext"))
            target->text_start = bfd_asymbol_value(reader.symbols[i]);
    if (!target->table)
        return NULL;
    return add_symbols(&reader);
}

struct kp_error *kp_bfd_read_stubs(const struct kp_elf *code, struct kp_symbol_target *target)
{
    KP_CLEANUP(reader_release) struct table_reader reader = {.file = code, .target = target};
    KP_AUTO_FREE asymbol *stubs = NULL;

    KP_TRY(reader_open(&reader));
    if (!reader.count)
        return NULL;
    long count =
        bfd_get_synthetic_symtab(reader.object, 0, NULL, reader.count, reader.symbols, &stubs);

    for (long i = 0; i < count; i++)
        add_symbol(&reader, &stubs[i], 0);
    return NULL;
}
