#include "symbols/known_lines.h"

#include "base/map.h"
#include "symbols/cache.h"

enum {
    MOST_ANSWERS = 100000, /* with more, loading them would take as long as they save */
    MOST_POSITIONS = 1024
};

struct answer {
    uint64_t offset;
    uint32_t question;
    uint32_t first, count; /* in `positions` */
};

struct position {
    uint32_t file, function; /* in `names` */
    uint32_t line;
};

KP_DEFINE_MAP_BY(answer_map, struct answer, offset, question)

struct kp_known_lines {
    struct kp_cache_key key;
    struct answer_map answers;
    KP_VEC(struct position) positions;
    struct kp_names names;
    size_t saved; /* of the answers */
};

static void encode(const struct kp_known_lines *known, struct kp_buf *body)
{
    kp_buf_varint(body, known->names.list.count);
    KP_EACH(name, &known->names.list)
        kp_buf_string(body, *name);
    KP_EACH(answer, &known->answers) {
        kp_buf_varint(body, answer->offset);
        kp_buf_varint(body, answer->question);
        kp_buf_varint(body, answer->count);
        for (uint32_t i = 0; i < answer->count; i++) {
            const struct position *position = &known->positions.at[answer->first + i];

            kp_buf_varint(body, position->file);
            kp_buf_varint(body, position->function);
            kp_buf_varint(body, position->line);
        }
    }
}

static void decode_answer(struct kp_known_lines *known, struct kp_cursor *cursor)
{
    struct answer answer = {.first = (uint32_t)known->positions.count};

    answer.offset = kp_cursor_varint(cursor);
    answer.question = kp_cursor_below(cursor, KP_ASKED_DEFINITION + 1);
    answer.count = kp_cursor_count(cursor, MOST_POSITIONS);
    for (uint32_t i = 0; i < answer.count; i++) {
        struct position *position = kp_vec_add(&known->positions);

        position->file = kp_cursor_below(cursor, known->names.list.count);
        position->function = kp_cursor_below(cursor, known->names.list.count);
        position->line = kp_cursor_below(cursor, UINT32_MAX + 1ULL);
    }
    answer_map_add(&known->answers, &answer);
}

static bool decode(struct kp_known_lines *known, const struct kp_buf *body)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);

    for (uint32_t left = kp_cursor_count(&cursor, UINT32_MAX); left && !cursor.failed; left--) {
        KP_AUTO_FREE char *name = kp_cursor_string(&cursor);

        kp_names_add(&known->names, name);
    }
    while (cursor.left && !cursor.failed)
        decode_answer(known, &cursor);
    return !cursor.failed;
}

static void forget(struct kp_known_lines *known)
{
    answer_map_release(&known->answers);
    kp_vec_release(&known->positions);
    kp_names_release(&known->names);
}

struct kp_known_lines *kp_known_lines_create(const struct kp_elf *file)
{
    struct kp_known_lines *known = KP_NEW(struct kp_known_lines);
    KP_AUTO_BUF struct kp_buf body = {0};

    known->key = kp_cache_key(file, KP_CACHED_LINES);
    if (kp_cache_load(&known->key, &body) && !decode(known, &body))
        forget(known);
    known->saved = known->answers.count;
    return known;
}

/* Once it is full it begins afresh, so that it comes to hold what is asked of it now. */
static void save(struct kp_known_lines *known)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    if (known->answers.count > MOST_ANSWERS)
        forget(known);
    encode(known, &body);
    kp_cache_save(&known->key, &body);
}

void kp_known_lines_destroy(struct kp_known_lines *known)
{
    if (!known)
        return;
    if (known->answers.count > known->saved)
        save(known);
    forget(known);
    free(known);
}

bool kp_known_lines_find(const struct kp_known_lines *known, enum kp_line_question question,
                         uint64_t offset, kp_positions *positions)
{
    const struct answer *answer = answer_map_lookup(
        &known->answers, &(struct answer){.offset = offset, .question = question});

    if (!answer)
        return false;
    positions->count = 0;
    for (uint32_t i = 0; i < answer->count; i++) {
        const struct position *position = &known->positions.at[answer->first + i];

        kp_vec_push(positions,
                    (struct kp_position){.file = known->names.list.at[position->file],
                                         .function = known->names.list.at[position->function],
                                         .line = position->line});
    }
    return true;
}

void kp_known_lines_add(struct kp_known_lines *known, enum kp_line_question question,
                        uint64_t offset, const kp_positions *positions)
{
    answer_map_add(&known->answers, &(struct answer){.offset = offset,
                                                     .question = question,
                                                     .first = (uint32_t)known->positions.count,
                                                     .count = (uint32_t)positions->count});
    KP_EACH(position, positions) {
        uint32_t file = kp_names_add(&known->names, position->file);
        uint32_t function = kp_names_add(&known->names, position->function);

        kp_vec_push(&known->positions,
                    (struct position){.file = file, .function = function, .line = position->line});
    }
}
