/* Nothing here depends on the locale: the library runs under whichever one the program chose. */
#include "shared/options.h"

#include "shared/capture_format.h"

#include <stdio.h>
#include <string.h>

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Whether `text` is `word` up to any |, in either case and with any spaces around it. */
static bool is_word(const char *text, const char *word)
{
    for (text = skip_spaces(text); *word && *word != '|'; text++, word++) {
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word)
            return false;
    }
    return !*skip_spaces(text);
}

/* The index of `text` in a list such as "on|off", or -1. */
static int choose(const char *text, const char *words)
{
    int index = 0;
    for (; !is_word(text, words); words++, index++) {
        if (!(words = strchr(words, '|')))
            return -1;
    }
    return index;
}

static bool is_on(const char *text)
{
    return choose(text, "on|1|true|yes") >= 0;
}

static bool is_off(const char *text)
{
    return choose(text, "off|0|false|no") >= 0;
}

/* Reads digits with an optional fraction. Returns what follows them, or NULL. */
static const char *read_number(const char *text, double *value)
{
    bool any = false;
    double whole = 0, scale = 1;
    for (text = skip_spaces(text); *text >= '0' && *text <= '9'; text++, any = true)
        whole = whole * 10 + (*text - '0');
    if (*text == '.') {
        for (text++; *text >= '0' && *text <= '9'; text++, any = true) {
            whole = whole * 10 + (*text - '0');
            scale *= 10;
        }
    }
    *value = whole / scale;
    return any ? text : NULL;
}

static bool parse_whole(const char *text, unsigned most, unsigned *result)
{
    double value;
    const char *rest = read_number(text, &value);
    if (!rest || *skip_spaces(rest) || strchr(text, '.') || value > most)
        return false;
    *result = (unsigned)value;
    return true;
}

bool options_parse_size(const char *text, uint64_t *bytes)
{
    static const char *const units[] = {"|b", "k|kb|kib", "m|mb|mib", "g|gb|gib", "t|tb|tib"};
    double value;
    const char *unit = read_number(text, &value);
    if (!unit)
        return false;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (choose(unit, units[i]) >= 0) {
            /* A fraction of a byte is a mistake: a missing unit, or a thousands separator. */
            if (!(value < 0x1p63) || (i == 0 && strchr(text, '.')))
                return false;
            *bytes = (uint64_t)value;
            return true;
        }
        value *= 1024;
    }
    return false;
}

static bool copy_path(char path[PATH_MAX], const char *text)
{
    size_t length = strlen(text);
    if (length >= PATH_MAX)
        return false;
    memcpy(path, text, length + 1);
    return true;
}

static bool parse_switch(const char *text, bool *value)
{
    if (!is_on(text) && !is_off(text))
        return false;
    *value = is_on(text);
    return true;
}

static bool parse_pool(struct options *options, const char *text)
{
    return parse_switch(text, &options->pool);
}

static bool parse_kernel_time(struct options *options, const char *text)
{
    return parse_switch(text, &options->kernel_time);
}

static bool parse_wait(struct options *options, const char *text)
{
    int choice = is_word(text, "auto") ? WAIT_ALWAYS : choose(text, "always|never");
    options->wait = choice < 0 ? options->wait : (enum option_wait)choice;
    return choice >= 0;
}

static bool parse_fill(struct options *options, const char *text)
{
    int choice = choose(text, "auto|none|poison");
    options->fill = choice < 0 ? options->fill : (enum option_fill)choice;
    return choice >= 0;
}

static bool parse_check(struct options *options, const char *text)
{
    int choice = is_off(text) ? CHECK_NONE : choose(text, "none|guard|digest");
    options->check = choice < 0 ? options->check : (enum option_check)choice;
    return choice >= 0;
}

static bool parse_check_launches(struct options *options, const char *text)
{
    return parse_switch(text, &options->check_launches);
}

static bool parse_cache_limit(struct options *options, const char *text)
{
    double percent;
    uint64_t bytes;
    const char *rest = read_number(text, &percent);
    if (is_word(text, "auto"))
        options->cache_limit = (struct option_limit){LIMIT_AUTO, 0};
    else if (rest && is_word(rest, "%") && percent <= 100)
        options->cache_limit = (struct option_limit){LIMIT_PERCENT, percent};
    else if (options_parse_size(text, &bytes))
        options->cache_limit = (struct option_limit){LIMIT_BYTES, (double)bytes};
    else
        return false;
    return true;
}

static bool parse_host_cache_limit(struct options *options, const char *text)
{
    return options_parse_size(text, &options->host_cache_limit);
}

static bool parse_keep_async(struct options *options, const char *text)
{
    return parse_switch(text, &options->keep_async);
}

static bool parse_copy_threads(struct options *options, const char *text)
{
    if (!is_word(text, "auto"))
        return parse_whole(is_off(text) ? "0" : text, OPTION_MOST_COPY_THREADS,
                           &options->copy_threads);
    options->copy_threads = OPTION_AUTO;
    return true;
}

static bool parse_stack_depth(struct options *options, const char *text)
{
    return parse_whole(text, CAPTURE_MAX_FRAMES, &options->stack_depth);
}

static bool parse_output(struct options *options, const char *text)
{
    return copy_path(options->output, text);
}

static bool parse_report(struct options *options, const char *text)
{
    if (is_word(text, "none") || is_off(text))
        text = "none";
    else if (is_word(text, "stderr") || is_on(text))
        text = "stderr";
    return copy_path(options->report, text);
}

static bool parse_leak_exitcode(struct options *options, const char *text)
{
    return parse_whole(text, 255, &options->leak_exitcode);
}

/* The kinds that one word of the list names, or none. */
static kind_set kinds_named(const char *word)
{
    if (is_word(word, "all"))
        return ~kinds_of_class(KIND_DRIVER);
    if (is_word(word, "memory"))
        return kinds_of_class(KIND_BLOCK);
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        if (kind_can_leak(kind) && is_word(word, kinds[kind].name))
            return KIND_BIT(kind);
    }
    return 0;
}

static bool parse_leak_kinds(struct options *options, const char *text)
{
    static const char separators[] = ", \t\r\n";
    kind_set counted = 0;
    while (*(text += strspn(text, separators))) {
        char word[16] = "";
        size_t length = strcspn(text, separators);
        if (length >= sizeof word)
            return false;
        memcpy(word, text, length);
        if (!kinds_named(word))
            return false;
        counted |= kinds_named(word);
        text += length;
    }
    if (counted)
        options->uncounted_kinds = ~counted;
    return counted;
}

static bool parse_suppressions(struct options *options, const char *text)
{
    return copy_path(options->suppressions, text);
}

const struct option_row option_rows[] = {
    {"GPUSHIM_POOL", "pool", "on|off", "on", "on or off",
     "on reuses freed memory; off leaves every call to the driver, and only records", parse_pool},
    {"GPUSHIM_WAIT", "wait", "auto|always|never", "auto", "auto, always or never",
     "auto and always make a free wait for the GPU, as the driver does; with never it returns at "
     "once, and later GPU work waits instead",
     parse_wait},
    {"GPUSHIM_FILL", "fill", "auto|none|poison", "auto", "auto, none or poison",
     "What a new block holds: auto gives zeros, none leaves old contents, and poison gives NaNs",
     parse_fill},
    {"GPUSHIM_CACHE_LIMIT", "cache-limit", "SIZE", "auto",
     "auto, a size such as 512M or 4GiB, or a share such as 10%",
     "Most freed memory to keep for reuse on each GPU; auto is 1%, and briefly more while no other "
     "process uses the GPU",
     parse_cache_limit},
    {"GPUSHIM_HOST_CACHE_LIMIT", "host-cache-limit", "SIZE", "1GiB", "a size such as 512M or 4GiB",
     "Most freed pinned host memory to keep for reuse", parse_host_cache_limit},
    {"GPUSHIM_KEEP_ASYNC", "keep-async", "on|off", "off", "on or off",
     "Let cudaMallocAsync's pool keep its memory, once a sync has emptied it and it had to grow "
     "again",
     parse_keep_async},
    {"GPUSHIM_COPY_THREADS", "copy-threads", "auto|N", "auto",
     "auto or a whole number from 0 to 64",
     "Threads that stage a large copy of pageable memory; auto takes up to 8 idle cores, and 0 "
     "leaves copies to the driver",
     parse_copy_threads},
    {"GPUSHIM_STACK_DEPTH", "stack-depth", "N", "64", "a whole number from 0 to 256",
     "How many frames of each allocation's call stack to record; 0 records none",
     parse_stack_depth},
    {"GPUSHIM_OUTPUT", "output", "DIR", "", "a directory's path",
     "Keep each process's capture (its record) in this directory, for 'gpushim report'",
     parse_output},
    {"GPUSHIM_REPORT", "report", "stderr|none|FILE", "stderr", "stderr, none or a file's path",
     "Where the text report goes; %p in a path stands for the process id", parse_report},
    {"GPUSHIM_LEAK_EXITCODE", "leak-exitcode", "N", "", "a whole number from 0 to 255",
     "Exit status of a process that leaked and would have exited 0", parse_leak_exitcode},
    {"GPUSHIM_LEAK_KINDS", "leak-kinds", "LIST", "all",
     "a list of all, memory, device, pinned, managed, async, vmm, array, stream, event, graph, "
     "module, texture, context, mempool, registered, ipc, external or reservation",
     "The kinds whose leaks fail, such as memory,stream; the others are only shown",
     parse_leak_kinds},
    {"GPUSHIM_SUPPRESSIONS", "suppressions", "FILE", "", "a file's path",
     "Leaks to ignore, as leak:PATTERN lines like LeakSanitizer's", parse_suppressions},
    {"GPUSHIM_KERNEL_TIME", "kernel-time", "on|off", "off", "on or off",
     "Time kernels, copies and driver calls with CUPTI", parse_kernel_time},
    {"GPUSHIM_CHECK", "check", "none|guard|digest", "none", "none, guard or digest",
     "guard finds overruns and writes after free; digest hashes buffers to compare runs",
     parse_check},
    {"GPUSHIM_CHECK_LAUNCHES", "check-launches", "on|off", "off", "on or off",
     "With guard, check after every kernel launch, to name the kernel that wrote out of bounds",
     parse_check_launches},
};
const size_t option_count = sizeof option_rows / sizeof *option_rows;

void options_init(struct options *options)
{
    options->leak_exitcode = 0;
    options->output[0] = options->suppressions[0] = '\0';
    for (size_t i = 0; i < option_count; i++) {
        if (*option_rows[i].initial)
            option_rows[i].parse(options, option_rows[i].initial);
    }
}

static const struct option_row *find_row(const char *name, size_t length)
{
    for (size_t i = 0; i < option_count; i++) {
        const char *variable = option_rows[i].variable;
        if (strlen(variable) == length && !memcmp(variable, name, length))
            return &option_rows[i];
    }
    return NULL;
}

bool options_apply(struct options *options, const char *entry, char *problem, size_t size)
{
    if (strncmp(entry, OPTION_PREFIX, strlen(OPTION_PREFIX)) != 0)
        return true;
    size_t length = strcspn(entry, "=");
    const char *value = entry[length] ? entry + length + 1 : "";
    const struct option_row *row = find_row(entry, length);
    if (row && (!*value || row->parse(options, value)))
        return true;

    if (row)
        snprintf(problem, size, "%s=%.80s is not valid: expected %s", row->variable, value,
                 row->expects);
    else
        snprintf(problem, size, "%.*s is not an option", length > 80 ? 80 : (int)length, entry);
    for (char *c = problem; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
    return false;
}
