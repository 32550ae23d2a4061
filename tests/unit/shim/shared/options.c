#include "shared/options.h"
#include "expect.h"

#include <string.h>

static struct options options;
static char problem[256];

static bool apply(const char *entry)
{
    options_init(&options);
    return options_apply(&options, entry, problem, sizeof problem);
}

static void sizes_are_powers_of_1024(void)
{
    const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"0", 0},           {"512", 512},           {"7B", 7},
        {"64k", 64 << 10},  {"64KB", 64 << 10},     {"512M", 512 << 20},
        {"1.5g", 3u << 29}, {" 4 GiB ", 4ul << 30}, {"2mIb", 2 << 20},
    };
    const char *bad[] = {"", "M", "-1", "1e3", "4GiBs", "1,5G", "1.000", "0x10", "99999999999T"};
    uint64_t bytes;
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        EXPECT(options_parse_size(good[i].text, &bytes));
        EXPECT_EQUAL(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        EXPECT(!options_parse_size(bad[i], &bytes));
}

static void the_defaults_are_the_documented_ones(void)
{
    EXPECT(apply("HOME=/"));
    EXPECT(options.pool && options.wait == WAIT_ALWAYS && options.fill == FILL_AUTO);
    EXPECT(options.cache_limit.unit == LIMIT_AUTO && !strcmp(options.report, "stderr"));
    EXPECT_EQUAL(options.host_cache_limit, 1 << 30);
    EXPECT_EQUAL(options.stack_depth, 64);
}

static void switches_take_every_spelling(void)
{
    const char *words[] = {"off", "on", "0", "1", "False", "TRUE", "no", "yes"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        char entry[32];
        snprintf(entry, sizeof entry, "GPUSHIM_POOL=%s", words[i]);
        EXPECT(apply(entry));
        EXPECT_EQUAL(options.pool, i % 2);
    }
}

static void a_limit_may_be_a_share(void)
{
    EXPECT(apply("GPUSHIM_CACHE_LIMIT=12.5%"));
    EXPECT(options.cache_limit.unit == LIMIT_PERCENT && options.cache_limit.value == 12.5);
    EXPECT(!apply("GPUSHIM_CACHE_LIMIT=101%"));
}

static void a_bad_entry_is_named_and_changes_nothing(void)
{
    EXPECT(!apply("GPUSHIM_STACK_DEPTH=257"));
    EXPECT_EQUAL(options.stack_depth, 64);
    EXPECT(!apply("GPUSHIM_WAIT=\033[2J\n"));
    EXPECT(!strcmp(problem, "GPUSHIM_WAIT=?[2J? is not valid: expected auto, always or never"));
    EXPECT(!apply("GPUSHIM_POOLS=on"));
    EXPECT(!strcmp(problem, "GPUSHIM_POOLS is not an option"));
}

int main(void)
{
    sizes_are_powers_of_1024();
    the_defaults_are_the_documented_ones();
    switches_take_every_spelling();
    a_limit_may_be_a_share();
    a_bad_entry_is_named_and_changes_nothing();
    return 0;
}
