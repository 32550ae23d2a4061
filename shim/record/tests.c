#include "record/tests.h"

#include "base/hashmap.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/state.h"
#include "record/capture_writer.h"
#include "shared/kinds.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MOST_BYTES = 16 << 20, /* of records; later tests share one name */
    MOST_TEXT = 1024,
};

#define ADDRESS_MASK ((UINT64_C(1) << POOLED_ADDRESS_BITS) - 1)

struct test {
    const char *name;
    struct made *blocks; /* those not freed, until it has ended */
    const struct capture_test *record;
    struct hashmap kept; /* from a site to its struct capture_kept */
};

/* A block that a test made. It is in the list of `test` first, and counted in `kept` afterwards. */
struct made {
    struct made *prev, *next;
    struct test *test;
    struct capture_kept *kept;
    const struct pool_block *memory; /* NULL once its context's end has taken it */
    const struct capture_site *site;
    uint64_t lost_size;
    char *holder;
};

bool tests_running;

static struct {
    struct test *current, others;
    struct hashmap made; /* by `memory` */
    struct capture_tests *record;
    uint64_t count, bytes;
    bool sharing, has_pools;
} tests = {.others.name = "(other tests)"};

static void discard(struct made *made)
{
    if (made->memory)
        hashmap_remove(&tests.made, (uintptr_t)made->memory);
    free(made->holder);
    free(made);
}

/* A process may run tests before its first CUDA call, or without any. */
static void publish_count(void)
{
    if (!tests.record && state_phase() == PHASE_RUNNING &&
        (tests.record = capture_reserve(CAPTURE_TESTS, sizeof *tests.record, false))) {
        tests.record->per_test = settings.per_test;
        capture_commit(tests.record);
    }
    if (tests.record)
        tests.record->count = tests.count;
}

bool tests_note_issued(const struct pool_block *memory, const struct capture_site *site)
{
    /* Only --per-test can make a leak of a block inside a pool. */
    bool is_pooled = site->kind == CAPTURE_POOLED;
    if (tests.sharing || (is_pooled && !settings.per_test) || !capture_reference(site))
        return false;
    tests.has_pools |= is_pooled;
    struct made *made = calloc(1, sizeof *made);
    if (!made || !hashmap_add(&tests.made, (uintptr_t)memory, made)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        free(made);
        return false;
    }
    *made = (struct made){.test = tests.current, .memory = memory, .site = site};
    DL_APPEND(made->test->blocks, made);
    return true;
}

void tests_note_gone(const struct pool_block *memory, bool freed)
{
    struct made *made = hashmap_find(&tests.made, (uintptr_t)memory);
    if (made->test && !freed) {
        hashmap_remove(&tests.made, (uintptr_t)memory);
        made->memory = NULL;
        made->lost_size = memory->size;
        return;
    }
    if (made->test)
        DL_DELETE(made->test->blocks, made);
    if (made->kept && freed) {
        made->kept->unfreed_blocks--;
        made->kept->unfreed_bytes -= memory->size;
        made->kept->blocks -= tests.sharing;
        made->kept->bytes -= tests.sharing ? memory->size : 0;
    }
    discard(made);
}

static void *reserve_with_text(enum capture_type type, size_t text_at, const char *text)
{
    size_t length = strlen(text);
    char *record = capture_reserve(type, text_at + length + 1, false);
    if (record) {
        memcpy(record + text_at, text, length + 1);
        tests.bytes += text_at + length;
    }
    return record;
}

static struct capture_kept *find_kept(struct test *test, const struct made *made)
{
    struct capture_kept *kept = hashmap_find(&test->kept, (uintptr_t)made->site);
    if (kept)
        return kept;
    if (!test->record) {
        test->record = reserve_with_text(CAPTURE_TEST, sizeof *test->record, test->name);
        if (!test->record)
            return NULL;
        capture_commit(test->record);
    }
    kept = reserve_with_text(CAPTURE_KEPT, sizeof *kept, made->holder ? made->holder : "");
    if (!kept)
        return NULL;
    kept->test = capture_reference(test->record);
    kept->site = capture_reference(made->site);
    capture_commit(kept);
    hashmap_add(&test->kept, (uintptr_t)made->site, kept);
    return kept;
}

static void settle_first(struct test *test, struct test *account)
{
    struct made *made = test->blocks;
    DL_DELETE(test->blocks, made);
    made->test = NULL;
    made->kept = find_kept(account, made);
    if (made->kept) {
        uint64_t size = made->memory ? made->memory->size : made->lost_size;
        made->kept->blocks++;
        made->kept->bytes += size;
        made->kept->unfreed_blocks++;
        made->kept->unfreed_bytes += size;
    }
    if (!made->memory)
        discard(made);
}

/* Makes `next`, which may be NULL, the running test. */
static void switch_to(struct test *next)
{
    global_lock();
    struct test *ended = tests.current;
    tests.current = next;
    tests_running = next;
    tests.count += tests_running;
    if (tests.count)
        publish_count();
    struct test *account = tests.bytes < MOST_BYTES ? ended : &tests.others;
    while (ended && ended->blocks) {
        settle_first(ended, account);
        global_unlock(); /* the capture grows here */
        global_lock();
    }
    global_unlock();
    if (ended) {
        hashmap_clear(&ended->kept);
        free((char *)ended->name);
        free(ended);
    }
}

void tests_begin(const char *name)
{
    struct test *test = calloc(1, sizeof *test);
    if (!test || !(test->name = strndup(name, MOST_TEXT))) {
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
        free(test);
        test = NULL;
    }
    switch_to(test);
}

void tests_end(void)
{
    switch_to(NULL);
}

bool tests_share(bool sharing)
{
    global_lock();
    tests.sharing = sharing;
    bool any = tests.made.count;
    global_unlock();
    return any;
}

/* Where there are pools, the driver's blocks are mostly theirs, and no object refers to those. */
static bool may_be_array(const struct made *made)
{
    return made->memory &&
           (tests.has_pools ? made->site->kind == CAPTURE_POOLED : kind_is_block(made->site->kind));
}

bool tests_held(struct tests_array *arrays, size_t room)
{
    global_lock();
    const struct made *first = tests.current ? tests.current->blocks : NULL;
    size_t count = 0;
    for (const struct made *made = first; made && count < room; made = made->next) {
        if (may_be_array(made))
            arrays[count++] =
                (struct tests_array){made->memory->address & ADDRESS_MASK, made->memory->size};
    }
    global_unlock();
    return first;
}

void tests_name_holder(uint64_t address, const char *holder)
{
    global_lock();
    struct made *made = tests.current ? tests.current->blocks : NULL;
    while (made && !(may_be_array(made) && (made->memory->address & ADDRESS_MASK) == address))
        made = made->next;
    if (made && !made->holder) {
        made->holder = strndup(holder, MOST_TEXT);
        /* A site's record takes the holder of its first block. */
        DL_DELETE(made->test->blocks, made);
        DL_PREPEND(made->test->blocks, made);
    }
    global_unlock();
}
