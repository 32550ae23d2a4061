#include "symbols/saved.h"

#include "base/destination.h"
#include "base/emit.h"
#include "base/printable.h"
#include "symbols/locate.h"
#include "symbols/named.h"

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

static void put_location(json_t *root, const struct capture *capture, uint64_t frame,
                         struct module **modules)
{
    char key[17];
    snprintf(key, sizeof key, "%" PRIx64, frame);
    if (json_object_get(root, key))
        return;
    const struct capture_named_frame *named = named_of(capture, frame);
    if (named) { /* its names are in the capture, but its identity may need the source */
        json_t *object = json_object();
        put_hash(object, "identity",
                 named_locate(modules, named, capture->header->start_ns, 0)->identity);
        put(root, key, object);
    }
    struct module *module = module_of(capture, frame, modules);
    if (!module)
        return;
    const struct location *location = module_locate(module, CAPTURE_FRAME_OFFSET(frame));
    if (module->problem)
        return;
    json_t *object = json_object();
    put_hash(object, "identity", location->identity);
    put(object, "frames", MAP(location->frames, frame_json));
    put(root, key, object);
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
    json_t *root = json_object();
    for (size_t i = 0; i < capture->stacks.count; i++) {
        for (uint32_t j = 0; j < capture->stacks.items[i]->depth; j++)
            put_location(root, capture, capture->stacks.items[i]->frames[j], modules);
    }
    struct destination destination;
    FILE *out = destination_open(&destination);
    json_dumpf(root, out, JSON_COMPACT);
    fwrite(&(struct footer){ftell(out), MAGIC}, sizeof(struct footer), 1, out);
    destination_send(&destination, fd);
    close(fd);
    json_decref(root);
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
    if (!sound || !module_restore(module, offset, list, strtoull(identity, NULL, 16)))
        frames_free(&list);
}

static json_t *load(const char *path)
{
    int fd = destination_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct footer footer;
    off_t start = find_names(fd, &footer);
    json_t *root = NULL;
    if (start >= 0) {
        char *text = allocate(footer.size, 1);
        if (pread(fd, text, footer.size, start) == (ssize_t)footer.size)
            root = json_loadb(text, footer.size, 0, NULL);
        free(text);
    }
    if (fd >= 0)
        close(fd);
    return root;
}

/* Parsing the names takes ten times as long as merging the capture. */
static bool may_need_names(const struct capture *capture, struct module **modules)
{
    bool needs = capture->named_frames.count;
    for (size_t i = 0; !needs && i < capture->modules.count; i++)
        needs = !module_is_readable(
            modules_get(modules, capture->modules.items[i], capture->header->start_ns));
    return needs;
}

void saved_restore(const char *path, const struct capture *capture, struct module **modules)
{
    json_t *root = may_need_names(capture, modules) ? load(path) : NULL, *object;
    const char *key;
    json_object_foreach(root, key, object)
    {
        uint64_t frame = strtoull(key, NULL, 16);
        struct module *module = module_of(capture, frame, modules);
        if (module)
            restore_location(module, CAPTURE_FRAME_OFFSET(frame), object);
        const struct capture_named_frame *named = named_of(capture, frame);
        const char *identity = json_string_value(json_object_get(object, "identity"));
        if (named && identity)
            named_locate(modules, named, capture->header->start_ns, strtoull(identity, NULL, 16));
    }
    json_decref(root);
}
