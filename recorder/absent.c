/*
 * What a static program of this size must do without. Each of these takes the place of a library's
 * function, and answers as that does where there is nothing to find.
 */
#include <dlfcn.h>
#include <grp.h>
#include <perfmon/pfmlib.h>
#include <pwd.h>
#include <search.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

/* libpfm4's tables of every CPU's events are 3 MB. Portable names and raw codes need none. */
pfm_err_t pfm_initialize(void)
{
    return PFM_ERR_NOTSUPP;
}

pfm_err_t pfm_get_os_event_encoding(const char *name, int levels, pfm_os_t system, void *result)
{
    return PFM_ERR_NOINIT;
}

pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *result)
{
    return PFM_ERR_NOINIT;
}

pfm_err_t pfm_get_event_info(int index, pfm_os_t system, pfm_event_info_t *result)
{
    return PFM_ERR_NOINIT;
}

int pfm_find_event(const char *name)
{
    return PFM_ERR_NOINIT;
}

int pfm_get_event_next(int index)
{
    return -1;
}

/* These would load the board's own libraries, which are of another libc. */
struct group *getgrnam(const char *name)
{
    return NULL;
}

int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size,
               struct passwd **result)
{
    *result = NULL;
    return 0;
}

void *dlopen(const char *path, int flags)
{
    return NULL;
}

/* The libelf.a of elfutils 0.192, which Debian 13 has, calls these and lacks them. */
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(void **root)
{
    *root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
    tdestroy(*root, free_node);
}
/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */
