/* Notices when the program is about to use CUPTI itself. */
#pragma once

/* From now on `yield` runs before each such call from the modules loaded so far. Call it again
 * to cover later ones, from one thread at a time. Asks the loader. */
void other_profilers_watch(void (*yield)(void));
