#include "model/holders.h"

/* Holders with the same key are one: all of a pool's own memory, all that one line has in a pool,
 * or else one site's records. */
static uint64_t key_of(const struct site *site)
{
    if (site->fills)
        return hash_text(0, site->fills);
    if (site->pool && site->line)
        return hash_text(hash_text(0, site->pool), site->line);
    return (uintptr_t)site;
}

static int by_holding(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    int order = COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : strcmp(a->site->id, b->site->id);
}

/* The largest comes first, and so stands for the others. */
static int by_key(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    int order = COMPARE(key_of(a->site), key_of(b->site));
    return order ? order : by_holding(a, b);
}

static void absorb(struct holder *holder, const struct holder *other)
{
    amount_add(&holder->amount, other->amount);
    keep_largest(&holder->oldest_ns, other->oldest_ns);
    if (other->youngest_ns < holder->youngest_ns)
        holder->youngest_ns = other->youngest_ns;
}

static struct pool_use *find_pool(struct out_of_memory *oom, const char *name)
{
    for (size_t i = 0; i < oom->pools.count; i++) {
        if (!strcmp(oom->pools.items[i].name, name))
            return &oom->pools.items[i];
    }
    PUSH(oom->pools, (struct pool_use){.name = name});
    return &oom->pools.items[oom->pools.count - 1];
}

void holders_finish(const struct model *model, struct out_of_memory *oom)
{
    SORT(oom->holders, by_key);
    struct holder *holders = oom->holders.items;
    size_t kept = 0;
    for (size_t i = 0; i < oom->holders.count; i++) {
        const struct site *site = holders[i].site;
        if (site->pool)
            count_add(&find_pool(oom, site->pool)->used_bytes, holders[i].amount.bytes);
        if (site->fills && model_sees_inside(model, site->fills))
            count_add(&find_pool(oom, site->fills)->bytes, holders[i].amount.bytes);
        else if (kept && key_of(holders[kept - 1].site) == key_of(site))
            absorb(&holders[kept - 1], &holders[i]);
        else
            holders[kept++] = holders[i];
    }
    oom->holders.count = kept;
    SORT(oom->holders, by_holding);
}
