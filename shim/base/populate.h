/* Advice for madvise that came with Linux 5.14, and that older headers lack. */
#pragma once

enum {
    POPULATE_READ = 22,
    POPULATE_WRITE = 23,
};
