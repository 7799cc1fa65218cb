#include "view/findings/code_flow.h"

enum {
    /* In instructions. */
    FARTHEST_ACCESS = 16,
    LONGEST_LOOP = 32,
    /* In bytes: a driver's own accessor, with its checks for a device that has gone. */
    LARGEST_READER = 192
};

#define NOWHERE SIZE_MAX

enum flow {
    GOES_ON,
    CALLS,
    BRANCHES, /* or goes on */
    LEAVES    /* a jump or a return */
};

struct step {
    uint64_t offset, target; /* the target is KP_NO_TARGET unless it lies in the same section */
    enum flow flow;
    kp_roles roles; /* of what was inlined here, and of the function that it calls */
};

struct code {
    uint32_t image;
    const char *section;
    uint64_t offset, size;
    KP_VEC(struct step) steps; /* none if it cannot be read */
};

struct kp_code_flow {
    struct kp_symbolizer *symbolizer;
    KP_VEC(struct code *) functions;
    struct kp_code_facts **facts; /* by location; NULL until it is asked for */
};

/* The mnemonics are those of x86-64, arm64 and 32-bit ARM. */
static enum flow flow_of(const char *text)
{
    static const char *const prefixes[] = {"cs", "notrack", "bnd"};
    static const char *const calls[] = {"call", "callq", "bl", "blr", "blx"};
    static const char *const leaves[] = {"jmp",  "jmpq", "ret", "retq", "ud2",
                                         "int3", "b",    "br",  "bx"};
    KP_AUTO_FREE char *word = kp_format("%.*s", (int)strcspn(text, " "), text);

    if (kp_find_word(prefixes, KP_COUNT(prefixes), word) >= 0 && text[strlen(word)])
        return flow_of(text + strlen(word) + 1);
    if (kp_find_word(calls, KP_COUNT(calls), word) >= 0)
        return CALLS;
    if (kp_find_word(leaves, KP_COUNT(leaves), word) >= 0)
        return LEAVES;
    bool may_branch =
        *word == 'j' || *word == 'b' || kp_starts_with(word, "cb") || kp_starts_with(word, "tb");

    return may_branch && strchr(text, '<') && !strstr(text, "# ") ? BRANCHES : GOES_ON;
}

static kp_roles roles_of_callee(const char *text)
{
    const char *name = strchr(text, '<');

    if (!name)
        return 0;
    KP_AUTO_FREE char *callee = kp_format("%.*s", (int)strcspn(name + 1, ">"), name + 1);

    return kp_roles_of(callee);
}

static void add_step(struct code *code, struct kp_binary *binary,
                     const struct kp_instruction *instruction)
{
    KP_AUTO_VEC kp_positions positions = {0};
    struct step step = {.offset = instruction->offset,
                        .target = instruction->target,
                        .flow = flow_of(instruction->text)};

    if (step.flow == CALLS || step.flow == LEAVES)
        step.roles = roles_of_callee(instruction->text);
    kp_binary_positions(binary, code->section, step.offset, &positions);
    KP_EACH(position, &positions)
        step.roles |= kp_roles_of(position->function);
    kp_vec_push(&code->steps, step);
}

static struct code *decode(struct kp_code_flow *flow, struct code key)
{
    KP_EACH(known, &flow->functions)
        if ((*known)->image == key.image && (*known)->section == key.section &&
            (*known)->offset == key.offset)
            return *known;
    struct kp_binary *binary = kp_symbolizer_binary(flow->symbolizer, key.image);
    KP_CLEANUP(kp_instructions_release) struct kp_instructions instructions = {0};
    struct code *code = KP_NEW(struct code);

    *code = key;
    kp_vec_push(&flow->functions, code);
    if (key.size && kp_succeeded(kp_binary_disassemble(binary, key.section, key.offset, key.size,
                                                       &instructions)))
        KP_EACH(instruction, &instructions)
            add_step(code, binary, instruction);
    return code;
}

static bool is_reader(const struct code *code)
{
    KP_EACH(step, &code->steps)
        if (step->roles & KP_ROLE_MMIO_READ)
            return code->size <= LARGEST_READER;
    return false;
}

/* The function of the same section that a step calls, unless it is larger than that; or NULL. */
static const struct code *callee_of(struct kp_code_flow *flow, const struct code *code, size_t at,
                                    uint64_t largest)
{
    const struct step *step = &code->steps.at[at];
    struct kp_found_symbol callee;

    if (step->flow != CALLS || step->target == KP_NO_TARGET ||
        !kp_binary_find_symbol(kp_symbolizer_binary(flow->symbolizer, code->image), code->section,
                               step->target, &callee) ||
        callee.size > largest)
        return NULL;
    return decode(flow, (struct code){.image = code->image,
                                      .section = code->section,
                                      .offset = callee.offset,
                                      .size = callee.size});
}

static kp_roles roles_of_step(struct kp_code_flow *flow, const struct code *code, size_t at)
{
    const struct code *callee = callee_of(flow, code, at, LARGEST_READER);

    if (callee && is_reader(callee))
        return KP_ROLE_MMIO | KP_ROLE_MMIO_READ;
    return code->steps.at[at].roles;
}

static size_t step_at(const struct code *code, uint64_t offset)
{
    if (offset - code->offset >= code->size || !code->steps.count)
        return NOWHERE;
    return kp_vec_count_up_to(&code->steps, offset, offset) - 1;
}

/* The last access in the straight run of instructions that ends with `last`. */
static size_t find_access(struct kp_code_flow *flow, const struct code *code, size_t last)
{
    for (size_t back = 0; back < FARTHEST_ACCESS && back <= last; back++) {
        if (back && code->steps.at[last - back].flow != GOES_ON)
            break;
        if (roles_of_step(flow, code, last - back) & KP_ROLE_MMIO)
            return last - back;
    }
    return NOWHERE;
}

/* Each way to `at` is tried. A call that it follows counts only if it is of an accessor. */
static size_t find_access_before(struct kp_code_flow *flow, const struct code *code, size_t at)
{
    const struct step *steps = code->steps.at;
    size_t found = find_access(flow, code, at);

    if (found != NOWHERE || !at)
        return found;
    if (steps[at - 1].flow == CALLS && (roles_of_step(flow, code, at - 1) & KP_ROLE_MMIO))
        return at - 1;
    for (size_t i = 0; i < code->steps.count && found == NOWHERE; i++)
        if ((steps[i].flow == BRANCHES && i == at - 1) ||
            (steps[i].flow >= BRANCHES && steps[i].target == steps[at].offset))
            found = find_access(flow, code, i);
    return found;
}

/* A function that ends in "writel(...); spin_unlock(...); }" jumps there, and is on no stack. */
static bool calls_access_and_unlock(struct kp_code_flow *flow, const struct code *code, size_t at)
{
    const struct code *callee = callee_of(flow, code, at, UINT64_MAX);

    for (size_t i = 0; callee && i < callee->steps.count; i++)
        if (callee->steps.at[i].flow == LEAVES && (callee->steps.at[i].roles & KP_ROLE_UNLOCK) &&
            find_access_before(flow, callee, i) != NOWHERE)
            return true;
    return false;
}

/* Code that the compiler has moved out of line jumps back too, but over a return or a jump. */
static bool is_loop(const struct code *code, size_t first, size_t last)
{
    for (size_t i = first; i < last; i++) {
        size_t target = step_at(code, code->steps.at[i].target);

        if (code->steps.at[i].flow == LEAVES && (target < first || target > last))
            return false;
    }
    return true;
}

static void describe_loop(struct kp_code_flow *flow, const struct code *code, size_t at,
                          struct kp_code_facts *facts)
{
    for (size_t last = at; last < KP_MIN(code->steps.count, at + LONGEST_LOOP); last++) {
        size_t first = step_at(code, code->steps.at[last].target);

        if (code->steps.at[last].flow < BRANCHES || first > at || last - first >= LONGEST_LOOP ||
            !is_loop(code, first, last))
            continue;
        facts->in_loop = true;
        for (size_t i = first; i <= last; i++) {
            kp_roles roles = roles_of_step(flow, code, i);

            facts->idles |= (roles & KP_ROLE_RELAXES) != 0;
            if ((roles & KP_ROLE_MMIO_READ) && !facts->polls) {
                facts->polls = true;
                facts->access = code->steps.at[i].offset;
            }
        }
        return;
    }
}

static struct kp_code_facts describe(struct kp_code_flow *flow, uint32_t location)
{
    const struct kp_profile *profile = flow->symbolizer->profile;
    struct kp_code_facts facts = {0};

    if (!kp_is_driver(profile->images.at[kp_profile_image_of(profile, location)]))
        return facts;
    uint32_t number = kp_symbolizer_function(flow->symbolizer, location);
    const struct kp_function *function = &flow->symbolizer->functions.at[number];
    const struct code *code = decode(flow, (struct code){.image = function->image,
                                                         .section = function->section,
                                                         .offset = function->offset,
                                                         .size = function->size});
    size_t at = step_at(code, profile->locations.at[location].offset);

    if (at == NOWHERE)
        return facts;
    size_t access = find_access_before(flow, code, at);

    if (access == NOWHERE && calls_access_and_unlock(flow, code, at))
        access = at;
    facts.is_reader = is_reader(code);
    facts.behind_access = access != NOWHERE;
    if (facts.behind_access)
        facts.access = code->steps.at[access].offset;
    describe_loop(flow, code, at, &facts);
    return facts;
}

struct kp_code_facts kp_code_flow_at(struct kp_code_flow *flow, uint32_t location)
{
    if (!flow->facts[location]) {
        flow->facts[location] = KP_NEW(struct kp_code_facts);
        *flow->facts[location] = describe(flow, location);
    }
    return *flow->facts[location];
}

struct kp_code_flow *kp_code_flow_create(struct kp_symbolizer *symbolizer)
{
    struct kp_code_flow *flow = KP_NEW(struct kp_code_flow);

    flow->symbolizer = symbolizer;
    flow->facts = KP_NEW_ARRAY(struct kp_code_facts *, symbolizer->profile->locations.count);
    return flow;
}

void kp_code_flow_destroy(struct kp_code_flow *flow)
{
    if (!flow)
        return;
    for (size_t i = 0; i < flow->symbolizer->profile->locations.count; i++)
        free(flow->facts[i]);
    KP_EACH(code, &flow->functions) {
        kp_vec_release(&(*code)->steps);
        free(*code);
    }
    kp_vec_release(&flow->functions);
    free(flow->facts);
    free(flow);
}
