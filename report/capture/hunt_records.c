#include "capture/hunt_records.h"

static bool is_stack(const struct capture *capture, uint32_t offset)
{
    return !offset || capture_stack_index(capture, offset) >= 0;
}

static bool is_site(const struct capture *capture, uint32_t offset)
{
    return !offset || capture_site_index(capture, offset) >= 0;
}

static bool are_kernels(const struct capture *capture, const uint32_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (offsets[i] && capture_kernel_index(capture, offsets[i]) < 0)
            return false;
    }
    return true;
}

const char *take_hunt(struct capture *capture, const struct capture_hunt *hunt)
{
    if (hunt->record.size < sizeof *hunt)
        return "a bug hunt is too short";
    if (hunt->check != CAPTURE_GUARD && hunt->check != CAPTURE_DIGESTS)
        return "a bug hunt is of an unknown kind";
    if (capture->hunt)
        return "there are two bug hunts";
    capture->hunt = hunt;
    return NULL;
}

const char *take_finding(struct capture *capture, const struct capture_finding *finding)
{
    if (finding->record.size < sizeof *finding)
        return "a finding is too short";
    if (!capture->hunt)
        return "a finding belongs to no bug hunt";
    if (finding->fault > CAPTURE_UNCHECKED_BUSY)
        return "a finding is of an unknown kind";
    if (!is_site(capture, finding->site))
        return "a finding refers to no site";
    if (!is_stack(capture, finding->stack) || !is_stack(capture, finding->freed_stack))
        return "a finding refers to no stack";
    if (!are_kernels(capture, finding->kernels, LENGTH(finding->kernels)))
        return "a finding refers to no kernel";
    PUSH(capture->findings, finding);
    return NULL;
}

const char *take_digest(struct capture *capture, const struct capture_digest *digest)
{
    if (digest->record.size < sizeof *digest)
        return "a digest is too short";
    if (!capture->hunt)
        return "a digest belongs to no bug hunt";
    if (capture->digests.count == CAPTURE_MAX_DIGESTS)
        return "there are too many digests";
    if (!is_site(capture, digest->site) || !is_site(capture, digest->source))
        return "a digest refers to no site";
    if (!is_stack(capture, digest->stack))
        return "a digest refers to no stack";
    if (!are_kernels(capture, digest->kernels, LENGTH(digest->kernels)))
        return "a digest refers to no kernel";
    PUSH(capture->digests, digest);
    return NULL;
}
