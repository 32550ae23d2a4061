/* The driver tears itself down in an exit handler. From then on a call of our own could crash. */
#pragma once

/* Arranges to stop our calls just before that. Call it once the driver has served an allocation or
 * a launch, with no lock held. */
void teardown_watch(void);

/* From now on the library makes no call of its own. Waits up to 1 s for those under way. */
void teardown_stop_own_calls(void);
