/* C++ names, made readable. Results are the caller's to free. */
#pragma once

/* The full, printable name of a symbol, less suffixes such as .isra.0 that vary between builds. */
char *name_demangle(const char *symbol);

/* Drops the return type, template arguments, parameters, and inline and ABI namespaces. */
char *name_shorten(const char *name);
