/* The bug hunts' part of capture.c. Each returns NULL, or what is wrong with the record. */
#pragma once

#include "capture/reader.h"

const char *take_hunt(struct capture *capture, const struct capture_hunt *hunt);
const char *take_finding(struct capture *capture, const struct capture_finding *finding);
const char *take_digest(struct capture *capture, const struct capture_digest *digest);
