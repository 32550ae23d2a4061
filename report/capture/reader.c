#include "capture/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TERMINATED(array) (memchr(array, 0, sizeof(array)) != NULL)

/* `records` are pointers, in rising order. The binary search is branch-free, because a capture with
 * a million digests needs millions of them. */
static ptrdiff_t find_record(const struct capture *capture, const void *records, size_t count,
                             uint64_t offset)
{
    const void *const *all = records;
    uintptr_t address = (uintptr_t)capture->header + offset;
    size_t at = 0;
    for (size_t left = count; left > 1; left -= left / 2)
        at += (uintptr_t)all[at + left / 2] <= address ? left / 2 : 0;
    return count && (uintptr_t)all[at] == address ? (ptrdiff_t)at : -1;
}

ptrdiff_t capture_stack_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->stacks.items, capture->stacks.count, offset);
}

ptrdiff_t capture_site_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->sites.items, capture->sites.count, offset);
}

ptrdiff_t capture_block_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->blocks.items, capture->blocks.count, offset);
}

ptrdiff_t capture_kernel_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->kernels.items, capture->kernels.count, offset);
}

ptrdiff_t capture_named_frame_index(const struct capture *capture, uint64_t offset)
{
    return find_record(capture, capture->named_frames.items, capture->named_frames.count, offset);
}

ptrdiff_t capture_range_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->ranges.items, capture->ranges.count, offset);
}

ptrdiff_t capture_test_index(const struct capture *capture, uint32_t offset)
{
    return find_record(capture, capture->tests.items, capture->tests.count, offset);
}

const char *capture_named_frame_file(const struct capture_named_frame *frame)
{
    return frame->text + strlen(frame->text) + 1;
}

/* Whether the record has room for text at `offset`, and that text ends inside it. */
static bool holds_text(const void *bytes, size_t offset)
{
    const struct capture_record *record = bytes;
    if (record->size <= offset)
        return false;
    size_t room = record->size - offset, length = strnlen((const char *)bytes + offset, room);
    return length < room && length <= CAPTURE_MAX_TEXT;
}

/* For these three, offset 0 means "none" and is valid. */
static bool is_stack(const struct capture *capture, uint32_t offset)
{
    return !offset || capture_stack_index(capture, offset) >= 0;
}

static bool is_site(const struct capture *capture, uint32_t offset)
{
    return !offset || capture_site_index(capture, offset) >= 0;
}

static bool are_kernels(const struct capture *capture, const uint32_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (offsets[i] && capture_kernel_index(capture, offsets[i]) < 0)
            return false;
    }
    return true;
}

/* Each take_ function returns NULL, or what is wrong with the record. */
static const char *take_command(struct capture *capture, const struct capture_command *command)
{
    size_t start = offsetof(struct capture_command, arguments);
    if (command->record.size < start || command->length > command->record.size - start)
        return "a command is longer than its record";
    capture->command = command;
    return NULL;
}

static const char *take_module(struct capture *capture, const struct capture_module *module)
{
    if (!holds_text(module, offsetof(struct capture_module, path)))
        return "a module's path has no end";
    if (module->build_id_size > sizeof module->build_id)
        return "a build id is too long";
    if (capture->modules.count == CAPTURE_MAX_MODULES)
        return "there are too many modules";
    PUSH(capture->modules, module);
    return NULL;
}

static const char *take_stack(struct capture *capture, const struct capture_stack *stack)
{
    if (stack->record.size < sizeof *stack || stack->depth > CAPTURE_MAX_FRAMES ||
        stack->depth > (stack->record.size - sizeof *stack) / sizeof *stack->frames)
        return "a stack has too many frames";
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t module = CAPTURE_FRAME_MODULE(stack->frames[i]);
        if (module != CAPTURE_NAMED_MODULE && module > capture->modules.count)
            return "a frame refers to no module";
        if (module == CAPTURE_NAMED_MODULE &&
            capture_named_frame_index(capture, CAPTURE_FRAME_OFFSET(stack->frames[i])) < 0)
            return "a frame refers to no name";
    }
    PUSH(capture->stacks, stack);
    return NULL;
}

static const char *take_site(struct capture *capture, const struct capture_site *site)
{
    if (site->record.size < sizeof *site)
        return "a site is too short";
    if (site->kind >= CAPTURE_KINDS)
        return "a site is of an unknown kind";
    if (site->kind == CAPTURE_DRIVER && site->cause >= CAPTURE_CAUSES)
        return "a site has an unknown cause";
    if (!is_stack(capture, site->stack))
        return "a site refers to no stack";
    if (site->range && capture_range_index(capture, site->range) < 0)
        return "a site refers to no range";
    if (site->kind == CAPTURE_POOLED && capture_range_index(capture, site->pool) < 0)
        return "a site refers to no pool";
    PUSH(capture->sites, site);
    return NULL;
}

static const char *take_kernel(struct capture *capture, const struct capture_kernel *kernel)
{
    if (!holds_text(kernel, offsetof(struct capture_kernel, name)))
        return "a kernel's name has no end";
    PUSH(capture->kernels, kernel);
    return NULL;
}

static const char *take_block(struct capture *capture, const struct capture_block *block)
{
    if (block->record.size < sizeof *block)
        return "a block is too short";
    if (capture_site_index(capture, block->site) < 0)
        return "a block refers to no site";
    PUSH(capture->blocks, block);
    return NULL;
}

static const char *take_refused_call(struct capture *capture,
                                     const struct capture_refused_call *call)
{
    if (call->record.size < sizeof *call ||
        call->held_count > (call->record.size - sizeof *call) / sizeof *call->held)
        return "a refused call is too short";
    if (!is_stack(capture, call->stack))
        return "a refused call refers to no stack";
    for (size_t i = 0; i < call->held_count; i++) {
        if (capture_block_index(capture, call->held[i].block) < 0)
            return "a refused call refers to no block";
    }
    PUSH(capture->refused_calls, call);
    return NULL;
}

static const char *take_unknown_call(struct capture *capture,
                                     const struct capture_unknown_call *call)
{
    if (!holds_text(call, offsetof(struct capture_unknown_call, name)))
        return "an entry point's name has no end";
    PUSH(capture->unknown_calls, call);
    return NULL;
}

static const char *take_bad_free(struct capture *capture, const struct capture_bad_free *bad)
{
    if (bad->record.size < sizeof *bad)
        return "a bad free is too short";
    if (bad->misuse > CAPTURE_FREED_UNKNOWN)
        return "a bad free is of an unknown kind";
    if (!is_stack(capture, bad->stack))
        return "a bad free refers to no stack";
    if (!is_site(capture, bad->site))
        return "a bad free refers to no site";
    PUSH(capture->bad_frees, bad);
    return NULL;
}

static const char *take_progress(struct capture *capture, const struct capture_progress *progress)
{
    if (progress->record.size < sizeof *progress)
        return "a record of progress is too short";
    if (capture->progress)
        return "there are two records of progress";
    capture->progress = progress;
    return NULL;
}

static const char *take_speed(struct capture *capture, const struct capture_speed *speed)
{
    if (speed->record.size < sizeof *speed)
        return "a record of times is too short";
    if (capture->speed)
        return "there are two records of times";
    capture->speed = speed;
    return NULL;
}

static const char *take_floors(struct capture *capture, const struct capture_floors *floors)
{
    if (floors->record.size < sizeof *floors || floors->count > CAPTURE_MARKS)
        return "a site's floors are too short";
    if (capture_site_index(capture, floors->site) < 0)
        return "floors refer to no site";
    PUSH(capture->floors, floors);
    return NULL;
}

static const char *take_timeline(struct capture *capture, const struct capture_timeline *timeline)
{
    if (timeline->record.size < sizeof *timeline)
        return "a timeline is too short";
    if (timeline->slots_used > CAPTURE_SLOTS || !timeline->slot_ns ||
        timeline->slot_ns > INT64_MAX / CAPTURE_SLOTS)
        return "a timeline has impossible slots";
    if (capture->timeline)
        return "there are two timelines";
    capture->timeline = timeline;
    return NULL;
}

static const char *take_out_of_memory(struct capture *capture,
                                      const struct capture_out_of_memory *oom)
{
    size_t size = oom->record.size;
    if (size < sizeof *oom || oom->holder_count > (size - sizeof *oom) / sizeof *oom->holders)
        return "an out-of-memory record is too short";
    if (oom->kind >= CAPTURE_KINDS)
        return "an out-of-memory record is of an unknown kind";
    if (!is_stack(capture, oom->stack))
        return "an out-of-memory record refers to no stack";
    for (size_t i = 0; i < oom->holder_count; i++) {
        if (capture_site_index(capture, oom->holders[i].site) < 0)
            return "an out-of-memory record refers to no site";
    }
    if (capture->out_of_memory)
        return "there are two out-of-memory records";
    capture->out_of_memory = oom;
    return NULL;
}

static const char *take_named_frame(struct capture *capture,
                                    const struct capture_named_frame *frame)
{
    size_t start = offsetof(struct capture_named_frame, text);
    if (!holds_text(frame, start) || !holds_text(frame, start + strlen(frame->text) + 1))
        return "a frame's name has no end";
    if (frame->language > CAPTURE_JULIA)
        return "a frame is in an unknown language";
    PUSH(capture->named_frames, frame);
    return NULL;
}

static const char *take_range(struct capture *capture, const struct capture_range *range)
{
    if (!holds_text(range, offsetof(struct capture_range, name)))
        return "a range's name has no end";
    PUSH(capture->ranges, range);
    return NULL;
}

static const char *take_timing(struct capture *capture, const struct capture_timing *timing)
{
    if (!holds_text(timing, offsetof(struct capture_timing, name)))
        return "a timing's name has no end";
    if (timing->of > CAPTURE_HOST_CALL)
        return "a timing is of an unknown kind";
    PUSH(capture->timings, timing);
    return NULL;
}

static const char *take_timing_status(struct capture *capture,
                                      const struct capture_timing_status *status)
{
    if (status->record.size < sizeof *status || !TERMINATED(status->problem))
        return "the timings' status has no end";
    if (capture->timing_status)
        return "the timings have two statuses";
    capture->timing_status = status;
    return NULL;
}

static const char *take_hunt(struct capture *capture, const struct capture_hunt *hunt)
{
    if (hunt->record.size < sizeof *hunt)
        return "a bug hunt is too short";
    if (hunt->check != CAPTURE_GUARD && hunt->check != CAPTURE_DIGESTS)
        return "a bug hunt is of an unknown kind";
    if (capture->hunt)
        return "there are two bug hunts";
    capture->hunt = hunt;
    return NULL;
}

static const char *take_finding(struct capture *capture, const struct capture_finding *finding)
{
    if (finding->record.size < sizeof *finding)
        return "a finding is too short";
    if (!capture->hunt)
        return "a finding belongs to no bug hunt";
    if (finding->bug > CAPTURE_UNCHECKED_BUSY)
        return "a finding is of an unknown kind";
    if (!is_site(capture, finding->site))
        return "a finding refers to no site";
    if (!is_stack(capture, finding->stack) || !is_stack(capture, finding->freed_stack))
        return "a finding refers to no stack";
    if (!are_kernels(capture, finding->kernels, LENGTH(finding->kernels)))
        return "a finding refers to no kernel";
    PUSH(capture->findings, finding);
    return NULL;
}

static const char *take_digest(struct capture *capture, const struct capture_digest *digest)
{
    if (digest->record.size < sizeof *digest)
        return "a digest is too short";
    if (!capture->hunt)
        return "a digest belongs to no bug hunt";
    if (capture->digests.count == CAPTURE_MAX_DIGESTS)
        return "there are too many digests";
    if (!is_site(capture, digest->site) || !is_site(capture, digest->source))
        return "a digest refers to no site";
    if (!is_stack(capture, digest->stack))
        return "a digest refers to no stack";
    if (!are_kernels(capture, digest->kernels, LENGTH(digest->kernels)))
        return "a digest refers to no kernel";
    PUSH(capture->digests, digest);
    return NULL;
}

static const char *take_footprint(struct capture *capture,
                                  const struct capture_footprint *footprint)
{
    if (footprint->record.size < sizeof *footprint)
        return "a footprint is too short";
    if (footprint->device < 0 || footprint->source > CAPTURE_FROM_ESTIMATE)
        return "a footprint has an unknown device or source";
    PUSH(capture->footprints, footprint);
    return NULL;
}

static const char *take_test_count(struct capture *capture, const struct capture_tests *count)
{
    if (count->record.size < sizeof *count)
        return "the count of tests is too short";
    capture->test_count = count;
    return NULL;
}

static const char *take_test(struct capture *capture, const struct capture_test *test)
{
    if (!holds_text(test, offsetof(struct capture_test, name)))
        return "a test's name has no end";
    PUSH(capture->tests, test);
    return NULL;
}

static const char *take_kept(struct capture *capture, const struct capture_kept *kept)
{
    if (!holds_text(kept, offsetof(struct capture_kept, holder)))
        return "a holder's name has no end";
    if (capture_test_index(capture, kept->test) < 0 || capture_site_index(capture, kept->site) < 0)
        return "what a test kept refers to no test or no site";
    PUSH(capture->kept, kept);
    return NULL;
}

static const char *take_record(struct capture *capture, const void *bytes, size_t room)
{
    const struct capture_record *record = bytes;
    if (record->size < sizeof *record || record->size % 8 || record->size > room)
        return "a record has an impossible size";
    switch (record->type) {
    case CAPTURE_COMMAND:
        return take_command(capture, bytes);
    case CAPTURE_MODULE:
        return take_module(capture, bytes);
    case CAPTURE_STACK:
        return take_stack(capture, bytes);
    case CAPTURE_SITE:
        return take_site(capture, bytes);
    case CAPTURE_KERNEL:
        return take_kernel(capture, bytes);
    case CAPTURE_BAD_FREE:
        return take_bad_free(capture, bytes);
    case CAPTURE_BLOCK:
        return take_block(capture, bytes);
    case CAPTURE_REFUSED_CALL:
        return take_refused_call(capture, bytes);
    case CAPTURE_UNKNOWN_CALL:
        return take_unknown_call(capture, bytes);
    case CAPTURE_PROGRESS:
        return take_progress(capture, bytes);
    case CAPTURE_SPEED:
        return take_speed(capture, bytes);
    case CAPTURE_FLOORS:
        return take_floors(capture, bytes);
    case CAPTURE_TIMELINE:
        return take_timeline(capture, bytes);
    case CAPTURE_OUT_OF_MEMORY:
        return take_out_of_memory(capture, bytes);
    case CAPTURE_NAMED_FRAME:
        return take_named_frame(capture, bytes);
    case CAPTURE_RANGE:
        return take_range(capture, bytes);
    case CAPTURE_TIMING:
        return take_timing(capture, bytes);
    case CAPTURE_TIMING_STATUS:
        return take_timing_status(capture, bytes);
    case CAPTURE_HUNT:
        return take_hunt(capture, bytes);
    case CAPTURE_FINDING:
        return take_finding(capture, bytes);
    case CAPTURE_DIGEST:
        return take_digest(capture, bytes);
    case CAPTURE_TESTS:
        return take_test_count(capture, bytes);
    case CAPTURE_TEST:
        return take_test(capture, bytes);
    case CAPTURE_KEPT:
        return take_kept(capture, bytes);
    case CAPTURE_FOOTPRINT:
        return take_footprint(capture, bytes);
    default:
        return NULL;
    }
}

/* Looks at no more than `size` bytes. */
static char *check_header(const struct capture_header *header, size_t size)
{
    if (!size)
        return copy("the file is empty");
    if (memcmp(header, CAPTURE_MAGIC, size < sizeof CAPTURE_MAGIC ? size : sizeof CAPTURE_MAGIC) !=
        0)
        return copy("not a gpushim capture");
    if (size >= offsetof(struct capture_header, header_size) && header->version > CAPTURE_VERSION)
        return compose("the capture has version %" PRIu32
                       " and this gpushim reads version %d: use a newer gpushim",
                       header->version, CAPTURE_VERSION);
    if (size < sizeof *header)
        return compose("the capture is cut short: it ends at byte %zu, inside its header", size);
    if (header->used > CAPTURE_MAX_BYTES)
        return compose("the capture claims %" PRIu64 " bytes, and the limit is %d MiB",
                       header->used, CAPTURE_MAX_BYTES >> 20);
    if (!header->version || header->header_size < sizeof *header || header->header_size % 8 ||
        header->used < header->header_size || header->used % 8 || header->state >= CAPTURE_STATES ||
        header->wait > CAPTURE_WAIT_HOST || !TERMINATED(header->host) ||
        !TERMINATED(header->wait_reason) || !TERMINATED(header->pool_reason))
        return copy("the capture's header is damaged");
    return NULL;
}

char *capture_parse(struct capture *capture, const void *bytes, size_t size)
{
    const struct capture_header *header = bytes;
    *capture = (struct capture){.header = header};
    char *problem = check_header(header, size);
    if (problem)
        return problem;
    if (header->used > size)
        return compose("the capture is cut short: it has %zu of %" PRIu64 " bytes", size,
                       header->used);

    for (size_t offset = header->header_size; offset < header->used;) {
        const struct capture_record *record = (const void *)((const char *)bytes + offset);
        const char *damage = take_record(capture, record, header->used - offset);
        if (damage)
            return compose("the capture is damaged at byte %zu: %s", offset, damage);
        offset += record->size;
    }
    return NULL;
}

/* Leaves a file's position alone, since the program may share it. Returns the count, or -1. */
static ssize_t read_at(int fd, void *bytes, size_t size, size_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno == ESPIPE)
            got = read(fd, (char *)bytes + done, size - done);
        if (got < 0)
            return -1;
        if (!got)
            break;
        done += got;
    }
    return (ssize_t)done;
}

/* The header is read once, before the records, so that records which a running process appends
 * meanwhile are ignored. */
char *capture_read_at(struct capture *capture, int fd, uint64_t start)
{
    *capture = (struct capture){0};
    struct capture_header header = {0};
    ssize_t size = read_at(fd, &header, sizeof header, start);
    char *problem = size < 0 ? copy(strerror(errno)) : check_header(&header, size);
    if (problem)
        return problem;

    struct capture_header *buffer = allocate(1, header.used);
    *buffer = header;
    size = read_at(fd, buffer + 1, header.used - sizeof header, start + sizeof header);
    problem =
        size < 0 ? copy(strerror(errno)) : capture_parse(capture, buffer, sizeof header + size);
    capture->buffer = buffer;
    return problem;
}

char *capture_read(struct capture *capture, int fd)
{
    return capture_read_at(capture, fd, 0);
}

char *capture_open(struct capture *capture, const char *path)
{
    *capture = (struct capture){0};
    /* O_NONBLOCK keeps open from hanging on a FIFO without a writer. Reads must block, so it is
     * cleared afterwards. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return copy(strerror(errno));
    fcntl(fd, F_SETFL, 0);
    char *problem = capture_read(capture, fd);
    close(fd);
    return problem;
}

void capture_free(struct capture *capture)
{
    free(capture->modules.items);
    free(capture->stacks.items);
    free(capture->sites.items);
    free(capture->kernels.items);
    free(capture->bad_frees.items);
    free(capture->blocks.items);
    free(capture->refused_calls.items);
    free(capture->unknown_calls.items);
    free(capture->named_frames.items);
    free(capture->ranges.items);
    free(capture->timings.items);
    free(capture->findings.items);
    free(capture->digests.items);
    free(capture->tests.items);
    free(capture->kept.items);
    free(capture->footprints.items);
    free(capture->floors.items);
    free(capture->buffer);
}

static int is_capture(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && ends_with(entry->d_name, CAPTURE_SUFFIX);
}

bool capture_list(const char *directory, strings *paths)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_capture, versionsort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        PUSH(*paths, compose("%s%s%s", directory, ends_with(directory, "/") ? "" : "/",
                             entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}
