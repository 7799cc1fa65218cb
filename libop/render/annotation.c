#include "render/annotation.h"

#include "base/dir.h"
#include "render/text.h"
#include "store/session/replacing.h"
#include "view/figures.h"

static void write_banner(FILE *out, const struct kp_annotation *annotation)
{
    kp_put_line(out, KP_LISTING_START, annotation->command);
    fputs(" *\n", out);
    kp_text_write_header(out, &annotation->header, " * ");
    fputs(" */\n", out);
}

static void write_listing(FILE *out, const struct kp_annotator *annotator,
                          const struct kp_listing *listing)
{
    KP_EACH(row, &listing->rows) {
        const struct kp_sum *sums = &listing->sums.at[row->sums];
        const char *colour = "";

        if (row->kind == KP_ROW_CODE)
            colour = kp_colour_for(
                out, kp_percent(sums->all.weight, annotator->addresses.whole[0].weight));
        KP_AUTO_FREE char *gutter = kp_gutter_text(annotator, sums, false),
                          *mark = kp_irqs_off_comment(annotator, sums);

        /* A part's figures stand behind the colon, so that the gutter adds up. */
        if (row->kind == KP_ROW_PART)
            fprintf(out, "%*s:       ^ %s", (int)strlen(gutter), "", gutter);
        else
            fprintf(out, "%s%s:", colour, gutter);
        kp_put_text(out, row->text);
        fprintf(out, "%s%s\n", row->kind == KP_ROW_CODE ? mark : "", *colour ? KP_COLOUR_OFF : "");
    }
}

static void write_file(FILE *out, const struct kp_annotation *annotation,
                       const struct kp_annotated_file *file)
{
    fputs("/*\n * Total samples for file : \"", out);
    kp_put_text(out, file->source->built_as);
    fprintf(out, "\"\n *\n * %s\n */\n",
            kp_amount_text(annotation->annotator, 0, file->total).text);
    write_listing(out, annotation->annotator, &file->listing);
}

void kp_annotation_write(FILE *out, const struct kp_annotation *annotation)
{
    write_banner(out, annotation);
    KP_EACH(file, &annotation->files)
        write_file(out, annotation, file);
    KP_EACH(function, &annotation->functions) {
        kp_put_line(out, "\n", function->title);
        write_listing(out, annotation->annotator, &function->listing);
    }
    if (annotation->annotator->patched)
        fputs("\n/* [patched]: the kernel rewrote this instruction at load, and samples fell "
              "inside its bytes. */\n",
              out);
}

/* Where a source's listing goes under the output directory. The caller frees it. */
static char *listing_name(const struct kp_source *source)
{
    char *name = kp_strdup(source->built_as);

    for (char *dots = name; (dots = strstr(dots, "../"));)
        memset(dots, '_', 2);
    return name;
}

/* The listings have the names of their sources, so anything else there may be an edited one. */
static struct kp_error *check_only_listings(int dir, const char *directory,
                                            const struct kp_annotation *annotation)
{
    KP_EACH(file, &annotation->files) {
        KP_AUTO_FREE char *name = listing_name(file->source);
        KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);

        if (file->source->found_at && kp_dir_has(dir, name) && (fd < 0 || !kp_is_listing(fd)))
            return kp_error_new(
                "the annotated file would overwrite %s/%s, which may be its source; "
                "name another --output-dir",
                directory, name + strspn(name, "/"));
    }
    return NULL;
}

static struct kp_error *write_under(int dir, const char *directory,
                                    const struct kp_annotation *annotation,
                                    const struct kp_annotated_file *file)
{
    KP_AUTO_FREE char *name = listing_name(file->source);
    int fd = kp_dir_open(dir, name, O_WRONLY | O_CREAT | O_TRUNC);

    if (fd < 0)
        return kp_error_os(errno, "cannot write %s/%s", directory, name);
    FILE *out = kp_allocated(fdopen(fd, "w"));

    write_banner(out, annotation);
    write_file(out, annotation, file);
    return kp_output_close(&out);
}

struct kp_error *kp_annotation_write_files(const char *directory,
                                           const struct kp_annotation *annotation,
                                           const struct kp_notes *notes)
{
    KP_TRY(kp_make_directories(directory));
    KP_AUTO_FD int dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (dir < 0)
        return kp_error_os(errno, "cannot open %s", directory);
    KP_TRY(check_only_listings(dir, directory, annotation));
    KP_EACH(file, &annotation->files) {
        if (file->source->found_at)
            KP_TRY(write_under(dir, directory, annotation, file));
        else
            kp_note(notes, "%s was not found; name its tree with --search-dirs",
                    file->source->built_as);
    }
    return NULL;
}
