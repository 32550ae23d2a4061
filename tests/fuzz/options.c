/* The input is a value for every variable in turn, and then a whole entry of the environment. */
#include "fuzz.h"

#include "base/util.h"
#include "shared/capture_format.h"
#include "shared/options.h"

static void check_ranges(const struct options *options)
{
    struct option_limit limit = options->cache_limit;
    REQUIRE(limit.value >= 0 && limit.value <= (limit.unit == LIMIT_PERCENT ? 100 : 0x1p63));
    REQUIRE(options->host_cache_limit <= INT64_MAX);
    REQUIRE(options->stack_depth <= CAPTURE_MAX_FRAMES);
    REQUIRE(options->leak_exitcode <= 255);
    REQUIRE(*options->report && strnlen(options->report, PATH_MAX) < PATH_MAX);
    REQUIRE(strnlen(options->output, PATH_MAX) < PATH_MAX);
    REQUIRE(strnlen(options->suppressions, PATH_MAX) < PATH_MAX);
}

static void apply(const char *entry)
{
    static struct options options;
    static unsigned char before[sizeof options];
    char problem[256];
    options_init(&options);
    memcpy(before, &options, sizeof options);
    if (!options_apply(&options, entry, problem, sizeof problem))
        REQUIRE(is_one_line(problem) && !memcmp(before, (char *)&options, sizeof before));
    check_ranges(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(allocate(size + 1, 1), data, size);
    for (size_t i = 0; i < option_count; i++) {
        char *entry = compose("%s=%s", option_rows[i].variable, text);
        apply(entry);
        free(entry);
    }
    apply(text);
    free(text);
    return 0;
}
