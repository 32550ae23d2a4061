/* Whether the floor of one site of one capture kept rising, and by how much. */
#pragma once

#include "base/amount.h"
#include "capture/reader.h"

struct rise {
    struct amount amount; /* all zeros if it did not */
    uint64_t steps;       /* that it took; 0 if unknown */
    uint64_t ns;          /* likewise */
    bool doubles;         /* in a few ever larger steps, which is growth only for a pool */
};

struct rise rise_of_floors(const struct capture *capture, const struct capture_floors *floors,
                           const struct capture_site *site);

/* A capture of version 1 has no floors, and says only when a site's peak rose. */
struct rise rise_of_peaks(const struct capture *capture, const struct capture_site *site);

bool rise_any(const struct rise *rise);

/* For sites that rose side by side. */
void rise_add(struct rise *sum, const struct rise *more);
