#include "view/measures/imports.h"

/* By the beginnings of their names. */
static const struct {
    const char *function, *what;
} unfollowed[] = {
    {"dma_iova_", "mappings in a range of IOVAs"},
    {"blk_rq_dma_map_iter_start", "mappings of requests"},
    {"dma_map_resource", "mappings of a device's registers"},
    {"dma_alloc_pages", "pages from CMA"},
    {"dma_alloc_noncontiguous", "pages from CMA"},
    {"cma_alloc", "pages from CMA"},
    {"alloc_contig_", "contiguous ranges"},
    {"gen_pool_alloc", "pieces of a gen_pool"},
    {"gen_pool_dma_", "pieces of a gen_pool"},
    {"iommu_map", "an IOMMU's own mappings"},
    {"pin_user_pages", "pinned pages"},
    {"get_user_pages", "pinned pages"},
    {"shmem_read_", "pages of shmem files"},
    {"balloon_page_alloc", "movable pages"},
};

static const char *const signs_of_cache[] = {"register_filesystem", "register_shrinker",
                                             "shrinker_register"};

static void list_imports(struct kp_symbolizer *symbolizer, uint32_t image, struct kp_strings *names)
{
    const struct kp_elf *file =
        kp_binary_file(kp_symbolizer_binary(symbolizer, image), KP_PART_SYMBOLS);
    GElf_Shdr header;
    Elf_Scn *section = file ? kp_elf_section_of_type(file, SHT_SYMTAB, &header) : NULL;
    Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);

        if (name && symbol.st_shndx == SHN_UNDEF)
            kp_strings_add(names, name);
    }
}

static const char *find_import(const struct kp_strings *names, const char *beginning)
{
    KP_EACH(name, names)
        if (kp_starts_with(*name, beginning))
            return *name;
    return NULL;
}

void kp_imports_list_unfollowed(struct kp_symbolizer *symbolizer, uint32_t image,
                                struct kp_strings *lines)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_BUF struct kp_buf list = {0};

    list_imports(symbolizer, image, &names);
    for (size_t i = 0; i < KP_COUNT(unfollowed); i++) {
        const char *name = find_import(&names, unfollowed[i].function);

        if (name)
            kp_buf_printf(&list, "%s%s (%s)", list.size ? ", " : "", unfollowed[i].what, name);
    }
    if (list.size)
        kp_vec_push(lines,
                    kp_format("%s can take what --memory does not follow, so a leak of that "
                              "would not show: %s",
                              symbolizer->profile->images.at[image]->label, kp_buf_text(&list)));
}

bool kp_imports_show_cache(struct kp_symbolizer *symbolizer, uint32_t image)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    list_imports(symbolizer, image, &names);
    for (size_t i = 0; i < KP_COUNT(signs_of_cache); i++)
        if (find_import(&names, signs_of_cache[i]))
            return true;
    return false;
}
