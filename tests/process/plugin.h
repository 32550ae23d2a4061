#pragma once

#include <cuda.h>

void plugin_churn(size_t size);
void plugin_churn_with_room(size_t size);
void plugin_leak(size_t size);
void plugin_keep(size_t size); /* until the library's destructor */
CUresult plugin_observe(CUstream stream);

/* Calls a function of a library that was opened at run time. */
#define PLUGIN_CALL(library, name) ((__typeof__(&(name)))dlsym(library, #name))
