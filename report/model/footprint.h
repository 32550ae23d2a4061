/* All the device memory that a process had, and the calls at which the driver took part of it. */
#pragma once

#include "base/amount.h"
#include "capture/reader.h"

struct site;

/* One device's, as in the capture. */
struct footprint {
    int device;
    enum capture_source source;
    struct capture_reading peak, last;
};

/* What the driver took at one site: by itself, or for the most objects that were live at once. */
struct taker {
    struct site *site;
    struct amount amount;
};
typedef VECTOR(struct taker) takers;

struct account {
    VECTOR(struct footprint) devices; /* ascending */
    takers takers;                    /* most bytes first */
    /* Sums over the devices that have a reading, each at its own peak. */
    uint64_t bytes, held_bytes, unexplained_bytes;
};

/* `sites` has the model's site, or NULL, for each of the capture's. */
void account_read(struct account *account, const struct capture *capture,
                  struct site *const *sites);
void account_free(struct account *account);

/* Those that were known on its device when the capture's first allocation failed. */
takers takers_at_failure(const struct capture *capture, struct site *const *sites);
