/* What the parts of the simulated driver share. One lock covers it all. */
#pragma once

#include "sim.h"

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>

/* call.c */

enum {
    DEVICES = 2,
};

extern struct setup {
    size_t memory, pitch;
    int version, pageable, integrated, pools;
} setup;

/* Set while a _ptsz or _ptds entry point runs its plain twin. */
extern _Thread_local const char *twin_name;
extern _Thread_local struct sim_call last_call;

enum needs {
    ANY_TIME = 0,
    CONTEXT = 1 << 0, /* a current one that has not ended */
    HEALTHY = 1 << 1 | CONTEXT,
    UNSAFE = 1 << 2, /* refused to a thread that a stream capture bars */
};

CUresult call_check(const char *name);
CUresult call_begin(const char *name, enum needs needs);
void call_end(const CUresult *begun);

/* Lets other threads in for a moment. */
void call_pause(void);
void call_yield_to(sim_pause *function); /* the same, while that runs; it may be NULL */

#define TRY(call)                \
    do {                         \
        CUresult tried = (call); \
        if (tried)               \
            return tried;        \
    } while (0)

/* Starts an entry point: holds the lock until it returns. */
#define ENTER(needs)                                                                 \
    __attribute__((cleanup(call_end))) CUresult begun = call_begin(__func__, needs); \
    TRY(begun)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* For what would be undefined on the real driver. */
_Noreturn void misuse(const char *what);

void *zeroed(size_t size);

/* context.c */

struct CUctx_st {
    _Atomic uint64_t id; /* 0 while it has ended */
    int device;
    unsigned flags, retains;
    _Atomic CUresult fault;
    unsigned frees_waiting;      /* they stall launches and allocations */
    uint64_t barrier;            /* the job that all later ones follow */
    uint64_t filler;             /* the latest kernel that leaves no room for a memset */
    uint64_t textures, surfaces; /* a bit for each number in use */
    CUstream legacy;
    CUcontext peer;    /* whose memory its kernels may use */
    CUcontext primary; /* of a green context */
};

/* For a green context, its primary one. */
CUcontext current(void);
CUcontext current_green(void); /* or NULL */
void context_finish_peers(CUcontext owner);
CUresult context_check(CUcontext context, enum needs needs);
void context_await_frees(void);

/* What belongs to a context, and may not be used after its end. */
struct owner {
    CUcontext context;
    uint64_t id;
};
struct owner owner_now(void);
CUcontext owner_context(struct owner owner);

/* memory.c */

enum memory_kind {
    DEVICE_MEMORY,
    PINNED_MEMORY,
    MANAGED_MEMORY,
    ASYNC_MEMORY,
};

struct allocation {
    CUdeviceptr base;
    size_t size;
    enum memory_kind kind;
    CUcontext context;
    uint64_t id;
    unsigned flags;
    uint64_t last_copy; /* a free waits for this job too, even in another context */
    bool sync_memops, freeing;
    CUstream freed_on; /* by cuMemFreeAsync: it goes when that is synchronized after `freed_by` */
    uint64_t freed_by;
    struct allocation *next_freed;
};

/* alloc.c: after a wait for that stream, or for NULL the whole context. */
void alloc_release_freed(CUcontext context, CUstream stream);

CUresult memory_charge(int device, size_t bytes);
CUresult memory_take_hidden_need(int device);
void memory_refund(int device, size_t bytes);
CUresult memory_allocate(CUdeviceptr *address, size_t size, enum memory_kind kind);
void memory_free(struct allocation *allocation);
void memory_end_context(CUcontext context);

/* The allocation that holds all these bytes, or NULL. */
struct allocation *memory_find(CUdeviceptr address, size_t size);

/* Host memory of the program's own, which stays pinned until its context ends. */
void memory_register(CUdeviceptr address, size_t size);
void memory_unregister(CUdeviceptr address);
bool memory_is_registered(CUdeviceptr address);
bool memory_is_pageable(CUdeviceptr address);

/* Whether a kernel can touch them: whole pages are mapped, whatever lies in them. */
bool memory_is_mapped(CUdeviceptr address, size_t size);
void memory_fill(CUdeviceptr address, uint32_t word, size_t size);

/* work.c */

struct task {
    CUresult (*run)(const struct task *task); /* NULL for a mere marker; NOT_READY to stay */
    uint64_t out, in, count, value;
    uint64_t delay_us;
    size_t rows, out_pitch, in_pitch; /* of a copy */
};

struct capture;

struct CUstream_st {
    int copying; /* large pageable copies under way, which stall its memsets */
    struct owner owner;
    bool blocking, destroyed;
    uint64_t last; /* job */
    struct capture *capture;
    CUcontext green;
    CUstream next;
};

/* These return the job's number, or 0 for none. `after` is a further job to follow. */
uint64_t work_add(CUstream stream, struct task task, uint64_t after);
uint64_t work_mark_context(CUcontext context);

/* Runs a job and those that it follows, and no other. */
void work_finish(uint64_t job);

/* The same, but only if they have all had their time. */
bool work_poll(uint64_t job);
bool work_is_done(uint64_t job);

/* stream.c */

CUstream stream_new(bool blocking);
CUstream stream_of(CUstream handle);

/* Queues a task, or adds it to the stream's capture. */
CUresult stream_submit(CUstream handle, struct task task);

/* capture.c */

CUresult capture_check_unsafe(void);
CUresult capture_check_context(CUcontext context);
CUresult capture_add(struct capture *capture, struct task task);
void capture_drop(CUstream stream);
void capture_end_context(CUcontext context);
