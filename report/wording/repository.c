#include "wording/repository.h"

#include "base/printable.h"

#include <errno.h>
#include <unistd.h>

/* The length of the nearest prefix of the directory that has a .git, or of all of it. */
static size_t find_top(const char *directory)
{
    for (const char *end = strchr(directory, '\0'); end;
         end = memrchr(directory, '/', end - directory)) {
        char *marker = compose("%.*s/.git", (int)(end - directory), directory);
        bool found = !access(marker, F_OK);
        free(marker);
        if (found)
            return end - directory;
    }
    return strlen(directory);
}

char *repository_root(const char *given)
{
    char *real = realpath(given ? given : ".", NULL);
    if (!real)
        return NULL;
    if (!given)
        real[find_top(real)] = '\0';
    char *root = printable_take(compose("%s%s", real, ends_with(real, "/") ? "" : "/"));
    free(real);
    return root;
}

struct resolved {
    char *path, *real;
    UT_hash_handle hh;
};

/* NULL if there is no such file. Remembered, since millions of frames may have one path. */
static const char *resolve(const char *path)
{
    static struct resolved *table;
    struct resolved *entry;
    HASH_FIND_STR(table, path, entry);
    if (!entry) {
        entry = allocate(1, sizeof *entry);
        errno = 0;
        *entry = (struct resolved){.path = copy(path), .real = realpath(path, NULL)};
        check_memory();
        HASH_ADD_KEYPTR(hh, table, entry->path, strlen(path), entry);
    }
    return entry->real;
}

char *repository_path(const char *root, const char *path)
{
    /* -ffile-prefix-map has made it relative already. */
    if (*path != '/')
        return *path && !starts_with(path, "../") ? copy(path) : NULL;
    if (starts_with(path, root))
        return copy(path + strlen(root));
    /* The compiler may have been run through a symbolic link. */
    const char *real = resolve(path);
    return real && starts_with(real, root) ? printable(real + strlen(root)) : NULL;
}

const struct frame *repository_frame(const char *root, const struct stack *stack)
{
    if (!stack)
        return NULL;
    for (size_t i = stack->headline; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        char *path =
            frame->file && frame->role == ROLE_PROGRAM ? repository_path(root, frame->file) : NULL;
        bool inside = path;
        free(path);
        if (inside)
            return frame;
    }
    return stack_headline(stack);
}
