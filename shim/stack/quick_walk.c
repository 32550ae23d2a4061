/* A return address has one rule for finding the caller's frame. It is read from the unwind tables
 * once, and kept in a table that threads share without a lock. */
#include "stack/quick_walk.h"

#include "base/hints.h"
#include "base/loader.h"
#include "base/readable.h"
#include "stack/eh_frame.h"

#include <stdatomic.h>

enum {
    WORD = sizeof(uintptr_t),
    SET_BITS = 10,
    WAYS = 4,
};

union rule_bits {
    struct rule rule;
    uint64_t bits;
};

/* `check` is the key xor the rule, so an entry that is half written matches no key. */
static _Alignas(64) struct entry {
    _Atomic uint64_t check, rule;
} rules[1 << SET_BITS][WAYS];

struct walk {
    uintptr_t address, sp, fp;
    uintptr_t address_from, sp_from, fp_from; /* where each was read; 0 if it was computed */
    uintptr_t guard;                          /* where the register that led here was read */
    unsigned long long unloads;
    struct readable known;
    struct dl_phdr_info *module; /* the last one that a rule came from */
};

static void write_entry(struct entry *entry, uint64_t check, uint64_t rule)
{
    atomic_store_explicit(&entry->check, check, memory_order_relaxed);
    atomic_store_explicit(&entry->rule, rule, memory_order_relaxed);
}

/* The set's oldest entry makes room. */
SLOW static struct rule learn(struct entry *set, uint64_t key, uintptr_t call,
                              struct dl_phdr_info *module)
{
    union rule_bits learnt = {0};
    if (loader_contains(module, call) || loader_find(call, module))
        learnt.rule = eh_frame_rule(module, call);
    for (int way = WAYS - 1; way > 0; way--)
        write_entry(&set[way], set[way - 1].check, set[way - 1].rule);
    write_entry(set, key ^ learnt.bits, learnt.bits);
    return learnt.rule;
}

/* The count of unloads is part of the key, so no rule outlives its code. */
static inline struct rule rule_for(const struct walk *walk)
{
    uint64_t hash = walk->address * 0x9e3779b97f4a7c15;
    uint64_t key = hash + (walk->unloads + 1) * 0xff51afd7ed558ccd;
    struct entry *set = rules[hash >> (64 - SET_BITS)];
    for (int way = 0; way < WAYS; way++) {
        union rule_bits found = {.bits =
                                     atomic_load_explicit(&set[way].rule, memory_order_relaxed)};
        if ((atomic_load_explicit(&set[way].check, memory_order_relaxed) ^ found.bits) == key)
            return found.rule;
    }
    /* A call that never returns may be the last instruction of its function. */
    return learn(set, key, walk->address - 1, walk->module);
}

UNSANITIZED static inline bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word)
{
    if (address % WORD || !readable_at(&walk->known, address))
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}

/* Moves to the caller, whose address is 0 if there is none. */
__attribute__((always_inline)) static inline bool step(struct walk *walk)
{
    struct rule rule = rule_for(walk);
    if (SELDOM(rule.kind <= RULE_OUTERMOST)) {
        walk->address = 0;
        return rule.kind == RULE_OUTERMOST;
    }
    uintptr_t cfa = (rule.kind == RULE_FROM_SP ? walk->sp : walk->fp) + (uintptr_t)rule.cfa * WORD;
    walk->guard = rule.kind == RULE_FROM_SP ? walk->sp_from : walk->fp_from;
    walk->sp_from = 0;
    if (SELDOM(rule.kind == RULE_REALIGNED)) {
        uintptr_t original, copy;
        walk->sp_from = cfa;
        walk->fp_from = walk->fp;
        walk->address_from = walk->fp + WORD; /* the copy, whose place does not depend on the gap */
        if (!read_word(walk, walk->sp_from, &cfa) || !read_word(walk, walk->address_from, &copy) ||
            !read_word(walk, cfa + (uintptr_t)rule.return_address * WORD, &original) ||
            copy != original)
            return false;
    } else {
        walk->address_from = cfa + (uintptr_t)rule.return_address * WORD;
        if (rule.fp)
            walk->fp_from = cfa + (uintptr_t)rule.fp * WORD;
    }
    if (cfa <= walk->sp || !read_word(walk, walk->address_from, &walk->address) ||
        !read_word(walk, walk->fp_from, &walk->fp))
        return false;
    walk->address = trace_without_signature(walk->address);
    walk->sp = cfa;
    return true;
}

__attribute__((noinline)) bool quick_walk(const struct frame *frame, unsigned max_depth,
                                          struct trace *trace)
{
    struct dl_phdr_info module = {0};
    /* Asking for the frame's address gives this function a frame pointer. */
    uintptr_t fp = (uintptr_t)__builtin_frame_address(0), address, sp;
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1" : "=r"(address), "=r"(sp) : "r"(&module));
#else
    __asm__ volatile("mov %1, sp; adr %0, ." : "=r"(address), "=r"(sp) : "r"(&module));
#endif
    struct walk walk = {.address = address,
                        .sp = sp,
                        .fp = fp,
                        .unloads = trace->unloads,
                        .known = readable_around(sp),
                        .module = &module};
    for (int own = 0; !trace_starts_at(frame, walk.sp, walk.address); own++) {
        if (own == TRACE_OWN_FRAMES || !step(&walk))
            return false;
    }

    unsigned depth = trace->depth;
    bool repeatable = true;
    for (;;) {
        if (!step(&walk))
            return false;
        if (!walk.address || depth == max_depth)
            break;
        struct trace_step found = {walk.address, trace_slot(frame, walk.address_from),
                                   trace_slot(frame, walk.guard)};
        repeatable &= found.slot && (found.guard || !walk.guard);
        trace->steps[depth++] = found;
    }
    trace->depth = depth;
    trace->quick = true;
    trace->truncated = walk.address != 0;
    trace->repeatable = repeatable;
    return true;
}
