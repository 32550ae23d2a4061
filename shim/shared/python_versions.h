/* The releases of CPython 3 whose frames the library reads. Each has a row in stack/lang/python.c.
 */
#pragma once

enum {
    PYTHON_OLDEST = 10,
    PYTHON_OLDEST_WITHOUT_GIL = 14,
    PYTHON_NEWEST = 15,
};

#define PYTHON_VERSIONS "a release of CPython 3.10 to 3.15 (free-threaded: from 3.14)"
