/* Reads the capture as any reader of a live one would, with no lock and no malloc. */
#include "exit/fallback_report.h"

#include "base/hints.h"
#include "base/log.h"
#include "base/settings.h"
#include "record/capture_writer.h"
#include "shared/kinds.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_SITES = 20,
    MAX_FRAMES = 8,
};

/* The next record of that type after `previous`, or the first for NULL. */
static const void *next(const void *previous, enum capture_type type)
{
    const char *start = (const char *)capture;
    const char *end = start + __atomic_load_n(&capture->used, __ATOMIC_ACQUIRE);
    const char *at = previous
                         ? (const char *)previous + ((const struct capture_record *)previous)->size
                         : start + capture->header_size;
    while (at < end && ((const struct capture_record *)at)->type != type)
        at += ((const struct capture_record *)at)->size;
    return at < end ? at : NULL;
}

#define FOR_EACH(name, tag, type) \
    for (const struct tag *(name) = next(NULL, type); name; (name) = next(name, type))

static const char *module_path(uint32_t number)
{
    FOR_EACH (module, capture_module, CAPTURE_MODULE) {
        if (!--number)
            return module->path;
    }
    return "(generated code)";
}

UNSANITIZED static uint64_t leaked_blocks(const struct capture_site *site)
{
    if (site->kind == CAPTURE_POOLED)
        return 0;
    return site->live_blocks + (site_leaks_reclaimed(site) ? site->reclaimed_blocks : 0);
}

UNSANITIZED static uint64_t leaked_bytes(const struct capture_site *site)
{
    return site->live_bytes + (site_leaks_reclaimed(site) ? site->reclaimed_bytes : 0);
}

#define BYTES_IN_BLOCKS "%" PRIu64 " bytes in %" PRIu64 " block%s"
#define AMOUNT(bytes, blocks) (bytes), (blocks), (blocks) == 1 ? "" : "s"

static const void *record_at(uint64_t reference)
{
    return (const char *)capture + reference;
}

static void write_frame(int fd, uint64_t frame)
{
    if (CAPTURE_FRAME_MODULE(frame) != CAPTURE_NAMED_MODULE) {
        log_line(fd, "      %s+0x%" PRIx64, module_path(CAPTURE_FRAME_MODULE(frame)),
                 CAPTURE_FRAME_OFFSET(frame));
        return;
    }
    const struct capture_named_frame *named = record_at(CAPTURE_FRAME_OFFSET(frame));
    log_line(fd, "      %s at %s:%" PRIu32, named->text, strchr(named->text, '\0') + 1,
             named->line);
}

/* The first frames, and the first named ones however deep they lie. */
static void write_site(int fd, const struct capture_site *site)
{
    if (kind_is_object(site->kind))
        log_line(fd, "  %" PRIu64 " of kind %s", leaked_blocks(site), kinds[site->kind].name);
    else
        log_line(fd, "  " BYTES_IN_BLOCKS, AMOUNT(leaked_bytes(site), leaked_blocks(site)));
    const struct capture_stack *stack = record_at(site->stack);
    for (uint32_t i = 0, named = 0; site->stack && i < stack->depth && named < MAX_FRAMES; i++) {
        bool is_named = CAPTURE_FRAME_MODULE(stack->frames[i]) == CAPTURE_NAMED_MODULE;
        named += is_named;
        if (is_named || i < MAX_FRAMES)
            write_frame(fd, stack->frames[i]);
    }
}

static const char *first_gap(void)
{
    if (capture->gaps & CAPTURE_GAP_HOST_MEMORY)
        return "gpushim ran out of host memory";
    if (capture->gaps & CAPTURE_GAP_DISK)
        return "the capture could not grow";
    if (capture->gaps & CAPTURE_GAP_SITE_LIMIT)
        return "the capture reached its size limit";
    if (capture->gaps & CAPTURE_GAP_INTERRUPTED)
        return "a signal handler called exit in the middle of a CUDA call";
    return "not all of the program's CUDA use was seen";
}

/* Keeps the largest leaks in `top`, largest first. */
static void rank(const struct capture_site *top[MAX_SITES], const struct capture_site *site)
{
    for (int i = 0; site && i < MAX_SITES; i++) {
        if (!top[i] || leaked_bytes(site) > leaked_bytes(top[i])) {
            const struct capture_site *displaced = top[i];
            top[i] = site;
            site = displaced;
        }
    }
}

struct tally {
    uint64_t blocks, bytes, objects, uncounted;
};

UNSANITIZED static void add(struct tally *tally, const struct capture_site *site, uint64_t count,
                            uint64_t bytes)
{
    if (settings.options.uncounted_kinds & KIND_BIT(site->kind)) {
        tally->uncounted += count;
    } else if (kind_is_block(site->kind)) {
        tally->blocks += count;
        tally->bytes += bytes;
    } else {
        tally->objects += count;
    }
}

/* Only the tool can tell whether the late calls that held these blocks were frees. */
UNSANITIZED static void count_undecided(struct tally *in_doubt, struct tally *left)
{
    uint32_t counted = 0; /* a block's record comes just before the first call that holds it */
    FOR_EACH (call, capture_refused_call, CAPTURE_REFUSED_CALL) {
        for (size_t i = 0; call->code == CAPTURE_CODE_TORN_DOWN && i < call->held_count; i++) {
            const struct capture_block *block = record_at(call->held[i].block);
            if (call->held[i].block <= counted || block->state != CAPTURE_BLOCK_LIVE)
                continue;
            counted = call->held[i].block;
            in_doubt->blocks++;
            in_doubt->bytes += block->bytes;
            add(left, record_at(block->site), -1, -block->bytes);
        }
    }
}

UNSANITIZED bool fallback_report(int fd, const char *reason)
{
    const struct capture_site *top[MAX_SITES] = {0};
    uint64_t allocations = 0, bytes = 0, launches = 0, sites = 0;
    struct tally left = {0}, in_doubt = {0};
    FOR_EACH (site, capture_site, CAPTURE_SITE) {
        allocations += kind_is_block(site->kind) ? site->allocations : 0;
        bytes += kind_is_block(site->kind) ? site->bytes : 0;
        add(&left, site, leaked_blocks(site), leaked_bytes(site));
        sites += leaked_blocks(site) != 0;
        rank(top, leaked_blocks(site) ? site : NULL);
    }
    FOR_EACH (kernel, capture_kernel, CAPTURE_KERNEL)
        launches += kernel->launches;

    log_line(fd, "gpushim: process %" PRIu32 ", plain summary: the gpushim command %s",
             capture->pid, reason);
    log_line(fd,
             "  %" PRIu64 " allocations, %" PRIu64 " bytes, %" PRIu64 " cache hits, peak %" PRIu64
             " bytes live, %" PRIu64 " launches",
             allocations, bytes, capture->totals.cache_hits, capture->totals.peak_live_bytes,
             launches);
    if (*capture->pool_reason)
        log_line(fd, "  the pool is off because %s", capture->pool_reason);
    else if (*capture->wait_reason)
        log_line(fd, "  frees wait because %s", capture->wait_reason);
    for (int i = 0; i < MAX_SITES && top[i]; i++)
        write_site(fd, top[i]);
    if (sites > MAX_SITES)
        log_line(fd, "  and %" PRIu64 " smaller sites", sites - MAX_SITES);

    uint64_t bugs = 0;
    FOR_EACH (finding, capture_finding, CAPTURE_FINDING)
        bugs += finding->bug < CAPTURE_UNCHECKED_KIND ? finding->count : 0;
    if (bugs)
        log_line(fd,
                 "gpushim: stray writes and refused copies: %" PRIu64 "; the command says where",
                 bugs);
    if (capture->notes & CAPTURE_NOTE_FAULT)
        log_line(fd, "gpushim: a kernel faulted, with CUDA error %" PRIu32, capture->fault_code);
    count_undecided(&in_doubt, &left);
    if (in_doubt.blocks)
        log_line(fd,
                 "gpushim: " BYTES_IN_BLOCKS " in doubt: a call after the driver's teardown may "
                 "have been a free, which only the command can tell",
                 AMOUNT(in_doubt.bytes, in_doubt.blocks));
    if (left.uncounted)
        log_line(fd, "gpushim: %" PRIu64 " left of kinds that GPUSHIM_LEAK_KINDS does not count",
                 left.uncounted);
    if (left.objects)
        log_line(fd, "gpushim: %" PRIu64 " object%s never released, before suppressions",
                 left.objects, left.objects == 1 ? "" : "s");
    if (capture->gaps)
        log_line(fd, "gpushim: the record is incomplete: %s", first_gap());
    FOR_EACH (unknown, capture_unknown_call, CAPTURE_UNKNOWN_CALL)
        log_line(fd, "gpushim: the program uses %s, which gpushim does not know", unknown->name);
    if (left.blocks)
        log_line(fd, "gpushim: " BYTES_IN_BLOCKS " never freed, before suppressions",
                 AMOUNT(left.bytes, left.blocks));
    else if (!capture->gaps && !in_doubt.blocks && !left.objects && !left.uncounted)
        log_line(fd, "gpushim: %s", allocations ? "no leaks" : "no allocation was seen");
    return left.blocks || left.objects;
}
