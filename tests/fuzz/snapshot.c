/* A baseline or JSON report is refused in one line, or else all its text is printable and it equals
 * itself in a diff. Reading it in parts finds no fault in sound JSON. */
#include "fuzz.h"

#include "base/intern.h"
#include "base/printable.h"
#include "format/diff.h"

#include <jansson.h>

static bool is_printable(const char *text)
{
    return !text || is_harmless(text, strlen(text), "");
}

static void check_tallies(const tallies *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct tally *tally = &list->items[i];
        REQUIRE(is_one_line(tally->kind) && is_printable(tally->place) &&
                is_printable(tally->pool));
        REQUIRE(tally->leaked.bytes <= INT64_MAX && tally->live.bytes <= INT64_MAX);
        for (size_t j = 0; j < tally->functions.count; j++)
            REQUIRE(is_printable(tally->functions.items[j]));
    }
}

static size_t count_changes(const struct snapshot *old, const struct snapshot *new)
{
    char *text;
    size_t size;
    struct diff diff = {.names = {"old", "new"}, .runs = {old, new}};
    diff_compare(&diff);
    FILE *out = must(open_memstream(&text, &size));
    diff_write_text(out, &diff, &(struct view){0});
    diff_write_json(out, &diff, &(struct view){0});
    REQUIRE(!fclose(out) && is_harmless(text, size, "\n"));
    free(text);
    free(diff.changes.items);
    return diff.changes.count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool ready;
    if (!ready)
        printable_init();
    ready = true;

    struct snapshot snapshot;
    FILE *file = must(fmemopen((void *)data, size, "r"));
    char *problem = snapshot_read(&snapshot, file);
    if (problem) {
        json_t *whole = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
        REQUIRE(is_one_line(problem) && !(whole && starts_with(problem, "not JSON")));
        json_decref(whole);
    } else {
        check_tallies(&snapshot.sites);
        check_tallies(&snapshot.bad_frees);
        REQUIRE(count_changes(&snapshot, &snapshot) == 0);
        REQUIRE(count_changes(&(struct snapshot){0}, &snapshot) == snapshot.sites.count);
    }
    fclose(file);
    free(problem);
    snapshot_free(&snapshot);
    intern_forget();
    return 0;
}
