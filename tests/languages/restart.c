/* restart LIBPYTHON PROGRAM...: runs each program in an interpreter of its own, in one process. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!python) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    void (*begin)(void) = dlsym(python, "Py_Initialize");
    int (*run)(const char *) = dlsym(python, "PyRun_SimpleString");
    int (*end)(void) = dlsym(python, "Py_FinalizeEx");
    for (int i = 2; i < argc; i++) {
        begin();
        if (run(argv[i]) || end())
            return 1;
    }
    return 0;
}
