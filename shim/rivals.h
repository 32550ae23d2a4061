/* Notices when the program is about to use CUPTI itself. */
#pragma once

/* From now on `make_way` runs before each such call from the modules loaded so far. Call it again
 * to cover later ones, from one thread at a time. Asks the loader. */
void rivals_watch(void (*make_way)(void));
