#include "doctor/checks.h"

#include "doctor/binary.h"
#include "shared/python_versions.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

enum {
    MAX_INTERPRETERS = 5, /* the kernel follows no more */
    SCRIPT_LINE = 256,
};

/* Returns NULL, or why the file cannot be run. */
static const char *why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) || access(path, X_OK))
        return strerror(errno);
    return S_ISREG(status.st_mode) ? NULL : "it is not a regular file";
}

/* As execvp searches. Reports a failure, and returns NULL. */
static char *resolve(struct checklist *checklist, const char *name)
{
    if (strchr(name, '/')) {
        const char *why = why_not_runnable(name);
        if (!why)
            return copy(name);
        checklist_add(checklist, GRADE_PROBLEM, "Program", "cannot run %s: %s", name, why);
        return NULL;
    }
    const char *variable = getenv("PATH");
    char *list = copy(variable ? variable : "/bin:/usr/bin"), *rest = list, *path = NULL;
    for (const char *directory; !path && (directory = strsep(&rest, ":"));) {
        path = compose("%s/%s", *directory ? directory : ".", name);
        if (why_not_runnable(path)) {
            free(path);
            path = NULL;
        }
    }
    free(list);
    if (!path) {
        checklist_add(checklist, GRADE_PROBLEM, "Program", "%s is not on PATH", name);
        if (!why_not_runnable(name))
            checklist_advise("put ./ before a program in this directory");
    }
    return path;
}

/* The program that a script's first line names, past any `env`; NULL if it is no script. */
static char *interpreter_of(const char *path)
{
    char line[SCRIPT_LINE], *rest;
    FILE *file = fopen(path, "re");
    bool script = file && fgets(line, sizeof line, file) && starts_with(line, "#!");
    if (file)
        fclose(file);
    const char *first = script ? strtok_r(line + 2, " \t\n", &rest) : NULL;
    if (!first)
        return NULL;
    const char *word = strcmp(base_name(first), "env") ? NULL : strtok_r(NULL, " \t\n", &rest);
    while (word && (*word == '-' || strchr(word, '=')))
        word = strtok_r(NULL, " \t\n", &rest);
    return copy(word ? word : first);
}

/* The loader ignores LD_PRELOAD in a program that gains privilege. Returns whether this would. */
static bool check_privilege(struct checklist *checklist, const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) || (!statvfs(path, &mount) && mount.f_flag & ST_NOSUID))
        return false;
    bool setuid = status.st_mode & S_ISUID;
    bool setgid = (status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP);
    bool capable = getxattr(path, "security.capability", NULL, 0) > 0;
    if (!setuid && !setgid && !capable)
        return false;

    bool gains = (setuid && status.st_uid != getuid()) || (setgid && status.st_gid != getgid()) ||
                 (capable && getuid());
    checklist_add(checklist, gains ? GRADE_PROBLEM : GRADE_WARNING, "Program",
                  "%s %s, so the loader ignores LD_PRELOAD%s", path,
                  setuid   ? "is setuid"
                  : setgid ? "is setgid"
                           : "has file capabilities",
                  gains ? "" : " when another user runs it");
    checklist_advise(
        "run a plain copy of it; or, if it only starts another program, as sudo does, put "
        "'gpushim run --' after it");
    return gains;
}

static bool check_linkage(struct checklist *checklist, const struct binary *binary,
                          const char *path)
{
    if (binary->machine != OWN_MACHINE || binary->bits != 64) {
        checklist_add(checklist, GRADE_PROBLEM, "Program",
                      "%s is built for another architecture than the library", path);
    } else if (!binary->runnable) {
        checklist_add(checklist, GRADE_PROBLEM, "Program", "%s is a library, not a program", path);
    } else if (!binary->interpreter) {
        checklist_add(checklist, GRADE_PROBLEM, "Program",
                      "%s is linked statically, so nothing can be preloaded into it", path);
        checklist_advise(
            "link it without -static; a static CUDA runtime is fine. If it only starts "
            "other programs, run 'gpushim doctor' on those");
    } else if (strstr(binary->interpreter, "ld-musl")) {
        checklist_add(checklist, GRADE_PROBLEM, "Program",
                      "%s uses musl, and the library needs glibc", path);
    } else {
        checklist_add(checklist, GRADE_OK, "Program",
                      "%s is linked dynamically, and takes preloads", path);
        return true;
    }
    return false;
}

static void check_debug_information(struct checklist *checklist, const struct binary *binary)
{
    if (binary->has_lines) {
        checklist_add(checklist, GRADE_OK, "Debug information",
                      "leaks in it will have a file and a line");
    } else if (binary->has_names) {
        checklist_add(checklist, GRADE_WARNING, "Debug information",
                      "none, so leaks in it will have a function but no line");
        checklist_advise("compile it with -g, which does not slow it; nvcc's -G is not needed");
    } else {
        checklist_add(checklist, GRADE_WARNING, "Debug information",
                      "it is stripped, so leaks in it will have only an offset");
        checklist_advise("compile it with -g and do not strip it, or install its debug file");
    }
    if (!binary->has_build_id) {
        checklist_add(checklist, GRADE_WARNING, "Build id",
                      "none, so a later report cannot be sure that it reads the same build");
        checklist_advise("link it with -Wl,--build-id, or for nvcc -Xlinker --build-id");
    }
}

/* The version is in the name of the interpreter's library, or else of its file. */
static void check_python(struct checklist *checklist, const struct binary *binary, const char *path)
{
    char *file = realpath(path, NULL);
    const char *library =
        binary_find(&binary->needed, (const char *[]){"^libpython", "^libpypy", NULL});
    const char *name = library ? library + strlen("lib") : base_name(file ? file : path);
    char *suffix = NULL;
    long minor = starts_with(name, "python3.") ? strtol(name + strlen("python3."), &suffix, 10) : 0;
    bool no_gil = (suffix && *suffix == 't') ||
                  binary_find(&binary->exports, (const char *[]){"^_Py_DecRefShared$", NULL});
    if (minor >= (no_gil ? PYTHON_OLDEST_WITHOUT_GIL : PYTHON_OLDEST) && minor <= PYTHON_NEWEST) {
        checklist_add(checklist, GRADE_OK, "Python", "3.%ld, so leaks will have Python lines",
                      minor);
    } else if (minor || starts_with(name, "python2") || starts_with(name, "pypy")) {
        checklist_add(checklist, GRADE_WARNING, "Python",
                      "the frames of %s cannot be read, so leaks will have no Python lines and no "
                      "baseline can excuse them",
                      library ? library : name);
        checklist_advise("use " PYTHON_VERSIONS);
    }
    free(file);
}

static void check_binary(struct checklist *checklist, const char *path, bool is_interpreter)
{
    struct binary binary;
    const char *problem = binary_read(&binary, path);
    if (problem) {
        checklist_add(checklist, GRADE_WARNING, "Program", "%s %s, so it was not checked", path,
                      problem);
    } else if (check_linkage(checklist, &binary, path)) {
        if (binary_find(&binary.needed, (const char *[]){"^libasan.", "^libclang_rt.asan", NULL})) {
            checklist_add(checklist, GRADE_WARNING, "Sanitizer",
                          "AddressSanitizer refuses to start behind a bare LD_PRELOAD");
            checklist_advise("use 'gpushim run', or set ASAN_OPTIONS=verify_asan_link_order=0");
        }
        check_python(checklist, &binary, path);
        /* Users want their script's lines, not the interpreter's. */
        if (!is_interpreter && !starts_with(base_name(path), "python"))
            check_debug_information(checklist, &binary);
    }
    binary_free(&binary);
}

void check_program(struct checklist *checklist, const char *name)
{
    char *path = resolve(checklist, name), *interpreter;
    int depth = 0;
    while (path && (interpreter = interpreter_of(path))) {
        bool endless = ++depth > MAX_INTERPRETERS;
        if (endless)
            checklist_add(checklist, GRADE_PROBLEM, "Program", "%s has too many levels of #!",
                          name);
        else
            checklist_add(checklist, GRADE_OK, "Script", "%s is run by %s", path, interpreter);
        free(path);
        path = endless ? NULL : resolve(checklist, interpreter);
        free(interpreter);
    }
    if (path && !check_privilege(checklist, path))
        check_binary(checklist, path, depth > 0);
    free(path);
}
