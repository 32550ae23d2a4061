/* Reads and validates a capture, so that other code can follow its offsets without checking them.
 */
#pragma once

#include "base/util.h"
#include "shared/capture_format.h"

struct capture {
    const struct capture_header *header;
    const struct capture_command *command; /* may be NULL */
    VECTOR(const struct capture_module *) modules;
    VECTOR(const struct capture_stack *) stacks;
    VECTOR(const struct capture_site *) sites;
    VECTOR(const struct capture_kernel *) kernels;
    VECTOR(const struct capture_bad_free *) bad_frees;
    VECTOR(const struct capture_block *) blocks;
    VECTOR(const struct capture_refused_call *) refused_calls;
    VECTOR(const struct capture_unknown_call *) unknown_calls;
    VECTOR(const struct capture_named_frame *) named_frames;
    VECTOR(const struct capture_range *) ranges;
    VECTOR(const struct capture_timing *) timings;
    VECTOR(const struct capture_finding *) findings;
    VECTOR(const struct capture_digest *) digests;
    VECTOR(const struct capture_test *) tests;
    VECTOR(const struct capture_kept *) kept;
    VECTOR(const struct capture_footprint *) footprints;
    VECTOR(const struct capture_floors *) floors;
    const struct capture_timeline *timeline; /* from here on they may be NULL */
    const struct capture_speed *speed;
    const struct capture_progress *progress;
    const struct capture_hunt *hunt;
    const struct capture_tests *test_count;
    const struct capture_out_of_memory *out_of_memory;
    const struct capture_timing_status *timing_status;
    void *buffer;      /* what the above point into, if the capture owns it */
    bool seen_running; /* it was read from its process, not from a file */
};

/* These return NULL, or why the input was refused, for the caller to free. Either way the capture
 * needs capture_free. `bytes` must be 8-aligned and outlive it. */
char *capture_parse(struct capture *capture, const void *bytes, size_t size);
char *capture_read(struct capture *capture, int fd);
char *capture_read_at(struct capture *capture, int fd, uint64_t start);
char *capture_open(struct capture *capture, const char *path);
void capture_free(struct capture *capture);

/* The index in its vector of the record at a byte offset, or -1. */
ptrdiff_t capture_stack_index(const struct capture *capture, uint32_t offset);
ptrdiff_t capture_site_index(const struct capture *capture, uint32_t offset);
ptrdiff_t capture_block_index(const struct capture *capture, uint32_t offset);
ptrdiff_t capture_kernel_index(const struct capture *capture, uint32_t offset);
ptrdiff_t capture_named_frame_index(const struct capture *capture, uint64_t offset);
ptrdiff_t capture_test_index(const struct capture *capture, uint32_t offset);
ptrdiff_t capture_range_index(const struct capture *capture, uint32_t offset);

const char *capture_named_frame_file(const struct capture_named_frame *frame);

/* Appends the paths of a directory's captures, sorted. Sets errno on failure. */
bool capture_list(const char *directory, strings *paths);
