#include "symbols/frame.h"

#include <stdlib.h>

void frames_free(frames *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].function);
        free(list->items[i].short_name);
        free(list->items[i].file);
    }
    free(list->items);
}
