/* GoogleTest is mostly linked statically and exports nothing, so its functions come from the symbol
 * table in the program's file. A listener would need its vtable, which changes between releases. */
#include "stack/lang/googletest.h"

#include "base/hints.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/readable.h"
#include "base/state.h"
#include "record/tests.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum function {
    INSTANCE,
    CURRENT_TEST,
    CURRENT_SUITE,
    FUNCTIONS,
};

static const char *const names[FUNCTIONS] = {
    "_ZN7testing8UnitTest11GetInstanceEv",
    "_ZNK7testing8UnitTest17current_test_infoEv",
    "_ZNK7testing8UnitTest18current_test_suiteEv",
};

/* testing::UnitTest, and how testing::TestInfo begins, with libstdc++'s strings. */
struct unit_test {
    const void *vtable;
    pthread_mutex_t mutex;
    const void *rest[3];
};

struct test_info {
    struct string {
        const char *text;
        size_t length;
        char room[16];
    } suite, name;
};

static struct {
    const void *(*functions[FUNCTIONS])(const struct unit_test *);
    /* A copy with a mutex of its own, since GoogleTest holds the real one while its listeners run.
     * All that changes lies behind a pointer in it. */
    struct unit_test instance;
    atomic_bool running;
    struct lock lock; /* so that no thread allocates until the change of test is recorded */
    const struct test_info *test;
    bool sharing;
} gtest = {.lock = LOCK_WITH_RANK(LOCK_GOOGLETEST)};

static bool is_within(size_t size, uint64_t offset, uint64_t length)
{
    return offset <= size && length <= size - offset;
}

static void search_table(const char *file, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                         uintptr_t base)
{
    const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || symbols[i].st_shndx == SHN_UNDEF)
            continue;
        for (enum function f = 0; f < FUNCTIONS; f++) {
            size_t size = strlen(names[f]) + 1;
            if (is_within(strings->sh_size, symbols[i].st_name, size) &&
                !memcmp(file + strings->sh_offset + symbols[i].st_name, names[f], size))
                gtest.functions[f] = (void *)(base + symbols[i].st_value);
        }
    }
}

static void search_file(const char *file, size_t size, const struct dl_phdr_info *program)
{
    const Elf64_Ehdr *header = (const void *)file;
    size_t segments = program->dlpi_phnum * sizeof(Elf64_Phdr);
    /* If the loader was run by name, the file is the loader's. */
    if (size < sizeof *header || !is_within(size, header->e_phoff, segments) ||
        memcmp(file + header->e_phoff, program->dlpi_phdr, segments) != 0 ||
        !is_within(size, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return;
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *strings = &sections[table->sh_link];
        if (is_within(size, table->sh_offset, table->sh_size) &&
            is_within(size, strings->sh_offset, strings->sh_size))
            search_table(file, table, strings, program->dlpi_addr);
    }
}

static void search_program(void)
{
    struct dl_phdr_info program;
    if (!loader_find(getauxval(AT_ENTRY), &program))
        return;
    struct file_calls saved;
    struct stat status;
    file_calls_begin(&saved);
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0) {
        void *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (file != MAP_FAILED) {
            search_file(file, (size_t)status.st_size, &program);
            munmap(file, (size_t)status.st_size);
        }
    }
    if (fd >= 0)
        close(fd);
    file_calls_end(&saved);
}

/* Registered after GoogleTest's instance was made, so it runs before that is destroyed. */
static void stop(void)
{
    if (state_phase() == PHASE_RUNNING && !state_inside())
        googletest_poll();
    gtest.running = false;
}

/* Not if the instance has been destroyed, or GoogleTest was built without threads. */
static bool is_mutex(const pthread_mutex_t *mutex)
{
    enum {
        MOST_PIDS = 1 << 22
    };
    return !mutex->__data.__kind && mutex->__data.__nusers <= 1 &&
           (unsigned)mutex->__data.__owner <= MOST_PIDS;
}

void googletest_find(void)
{
    static atomic_flag looked = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&looked))
        return;
    for (enum function f = 0; f < FUNCTIONS; f++)
        gtest.functions[f] = loader_dlsym(RTLD_DEFAULT, names[f]);
    dlerror();
    if (!gtest.functions[CURRENT_TEST])
        search_program();
    if (!gtest.functions[INSTANCE] || !gtest.functions[CURRENT_TEST] || state_exiting())
        return;
    gtest.instance = *(const struct unit_test *)gtest.functions[INSTANCE](NULL);
    if (!is_mutex(&gtest.instance.mutex) || atexit(stop) != 0)
        return;
    pthread_mutex_init(&gtest.instance.mutex, NULL);
    gtest.running = true;
    state_set_slow(SLOW_GOOGLETEST, true);
}

/* Another C++ library lays its strings out otherwise. Its tests go unseen. */
static bool is_string(const struct string *string)
{
    return string->length < CAPTURE_MAX_TEXT && readable_word((uintptr_t)string->text & ~7ul);
}

static void begin(const struct test_info *test)
{
    if (!test || !is_string(&test->suite) || !is_string(&test->name)) {
        tests_end();
        return;
    }
    char name[512];
    snprintf(name, sizeof name, "%s.%s", test->suite.text, test->name.text);
    tests_begin(name);
}

SLOW static void follow_test(void)
{
    lock_take(&gtest.lock);
    const struct test_info *test = gtest.functions[CURRENT_TEST](&gtest.instance);
    bool sharing =
        !test && gtest.functions[CURRENT_SUITE] && gtest.functions[CURRENT_SUITE](&gtest.instance);
    if (sharing != gtest.sharing)
        tests_share(sharing);
    if (test != gtest.test)
        begin(test);
    gtest.sharing = sharing;
    gtest.test = test;
    lock_release(&gtest.lock);
}

void googletest_poll(void)
{
    if (gtest.running)
        follow_test();
}
