#pragma once

/* The driver's own entry point of that exact name, or NULL. */
void *exports_find(const char *name);
