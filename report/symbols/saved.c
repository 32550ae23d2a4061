#include "symbols/saved.h"

#include "base/destination.h"
#include "base/emit.h"
#include "base/output.h"
#include "base/printable.h"
#include "base/sift.h"
#include "symbols/locate.h"
#include "symbols/named.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "GSNAMES"

struct footer {
    uint64_t size; /* of the JSON before it */
    char magic[sizeof MAGIC];
};

/* Returns where the JSON starts, or -1. */
static off_t find_names(int fd, struct footer *footer)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return -1;
    off_t end = status.st_size - (off_t)sizeof *footer;
    bool sound = pread(fd, footer, sizeof *footer, end) == sizeof *footer &&
                 !memcmp(footer->magic, MAGIC, sizeof MAGIC) && footer->size <= (uint64_t)end &&
                 footer->size <= CAPTURE_MAX_BYTES;
    return sound ? end - (off_t)footer->size : -1;
}

static bool saved_exist(const char *path)
{
    int fd = destination_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool found = find_names(fd, &(struct footer){0}) >= 0;
    close(fd);
    return found;
}

static json_t *frame_json(const struct frame *frame)
{
    return json_pack("[s?s?iiib]", frame->function, frame->file, frame->line, frame->column,
                     frame->function_line, frame->inlined);
}

static struct module *module_of(const struct capture *capture, uint64_t frame,
                                struct module **modules)
{
    uint32_t number = CAPTURE_FRAME_MODULE(frame);
    if (!number || number > capture->modules.count)
        return NULL;
    return modules_get(modules, capture->modules.items[number - 1], capture->header->start_ns);
}

static const struct capture_named_frame *named_of(const struct capture *capture, uint64_t frame)
{
    ptrdiff_t index = CAPTURE_FRAME_MODULE(frame) == CAPTURE_NAMED_MODULE
                          ? capture_named_frame_index(capture, CAPTURE_FRAME_OFFSET(frame))
                          : -1;
    return index < 0 ? NULL : capture->named_frames.items[index];
}

/* NULL if there is nothing to save. */
static json_t *location_json(const struct capture *capture, uint64_t frame, struct module **modules)
{
    const struct capture_named_frame *named = named_of(capture, frame);
    struct module *module = module_of(capture, frame, modules);
    const struct location *location =
        named    ? named_locate(modules, named, capture->header->start_ns, 0)
        : module ? module_locate(module, CAPTURE_FRAME_OFFSET(frame))
                 : NULL;
    if (!location || (module && module->problem))
        return NULL;
    json_t *object = json_object();
    put_hash(object, "identity", location->identity);
    if (!named) /* its names are in the capture, but its identity may need the source */
        put(object, "frames", MAP(location->frames, frame_json));
    return object;
}

static void emit_locations(FILE *out, const struct capture *capture, struct module **modules)
{
    struct emitter emitter = {.out = out, .is_packed = true};
    json_t *seen = json_object();
    emit_open(&emitter, NULL, '{');
    FOR_WITH_PROGRESS (i, capture->stacks.count, "saving names") {
        const struct capture_stack *stack = capture->stacks.items[i];
        for (uint32_t j = 0; j < stack->depth; j++) {
            char key[17];
            snprintf(key, sizeof key, "%" PRIx64, stack->frames[j]);
            if (json_object_get(seen, key))
                continue;
            put(seen, key, json_true());
            json_t *object = location_json(capture, stack->frames[j], modules);
            if (object)
                emit_value(&emitter, key, object);
        }
    }
    emit_close(&emitter, '}');
    json_decref(seen);
}

void saved_write(const char *path, const struct capture *capture, struct module **modules)
{
    int fd = saved_exist(path) ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    if (lseek(fd, 0, SEEK_END) <= 0) { /* an empty file means that the disk was full */
        close(fd);
        return;
    }
    struct output output;
    FILE *out = output_to_fd(&output, fd);
    emit_locations(out, capture, modules);
    fflush(out);
    fwrite(&(struct footer){output.size, MAGIC}, sizeof(struct footer), 1, out);
    output_close(&output);
    close(fd);
}

static bool read_frame(frames *list, json_t *item)
{
    json_t *function, *file;
    struct frame frame = {0};
    int inlined;
    if (json_unpack(item, "[ooiiib]", &function, &file, &frame.line, &frame.column,
                    &frame.function_line, &inlined) ||
        (json_is_string(file) && (!json_is_string(function) || frame.line <= 0)))
        return false;
    frame.function = json_is_string(function) ? printable(json_string_value(function)) : NULL;
    frame.file = json_is_string(file) ? printable(json_string_value(file)) : NULL;
    frame.inlined = inlined;
    PUSH(*list, frame);
    return true;
}

static void restore_location(struct module *module, uint64_t offset, json_t *object)
{
    const char *identity = json_string_value(json_object_get(object, "identity"));
    json_t *items = json_object_get(object, "frames");
    frames list = {0};
    bool sound = identity && json_array_size(items);
    for (size_t i = 0; sound && i < json_array_size(items); i++)
        sound = read_frame(&list, json_array_get(items, i));
    if (sound)
        module_restore(module, offset, list, strtoull(identity, NULL, 16));
    else
        frames_free(&list);
}

struct restoration {
    const struct capture *capture;
    struct module **modules, **by_number;
};

static struct module *module_at(const struct restoration *work, uint64_t frame)
{
    uint32_t number = CAPTURE_FRAME_MODULE(frame);
    return number && number <= work->capture->modules.count ? work->by_number[number] : NULL;
}

/* The captures of a job have most frames in common, so few but the first's are parsed. */
static bool is_lacking(void *context, const char *key)
{
    const struct restoration *work = context;
    uint64_t frame = strtoull(key, NULL, 16);
    struct module *module = module_at(work, frame);
    const struct capture_named_frame *named = named_of(work->capture, frame);
    return module ? module_lacks(module, CAPTURE_FRAME_OFFSET(frame))
                  : named && named_lacks_source(named, work->capture->header->start_ns);
}

static void restore(void *context, const char *key, json_t *object)
{
    const struct restoration *work = context;
    uint64_t frame = strtoull(key, NULL, 16);
    const char *identity = json_string_value(json_object_get(object, "identity"));
    if (module_at(work, frame))
        restore_location(module_at(work, frame), CAPTURE_FRAME_OFFSET(frame), object);
    else if (identity)
        named_locate(work->modules, named_of(work->capture, frame), work->capture->header->start_ns,
                     strtoull(identity, NULL, 16));
}

static bool lacks_names(const struct restoration *work)
{
    const struct capture *capture = work->capture;
    for (size_t i = 0; i < capture->named_frames.count; i++) {
        if (named_lacks_source(capture->named_frames.items[i], capture->header->start_ns))
            return true;
    }
    for (size_t i = 0; i < capture->stacks.count; i++) {
        const struct capture_stack *stack = capture->stacks.items[i];
        for (uint32_t j = 0; j < stack->depth; j++) {
            struct module *module = module_at(work, stack->frames[j]);
            if (module && module_lacks(module, CAPTURE_FRAME_OFFSET(stack->frames[j])))
                return true;
        }
    }
    return false;
}

void saved_restore(const char *path, const struct capture *capture, struct module **modules)
{
    struct restoration work = {capture, modules,
                               allocate(capture->modules.count + 1, sizeof *work.by_number)};
    for (size_t i = 0; i < capture->modules.count; i++)
        work.by_number[i + 1] =
            modules_get(modules, capture->modules.items[i], capture->header->start_ns);
    errno = 0;
    FILE *file = lacks_names(&work) && destination_is_file(path) ? fopen(path, "re") : NULL;
    check_memory();
    struct footer footer;
    off_t start = file ? find_names(fileno(file), &footer) : -1;
    char *problem = NULL;
    if (start >= 0 && footer.size && !fseeko(file, start, SEEK_SET))
        json_decref(
            sift(file, &(struct sieve){1, is_lacking, restore, &work, footer.size}, &problem));
    if (file)
        fclose(file);
    free(problem);
    free(work.by_number);
}
