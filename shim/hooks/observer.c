#include "hooks/observer.h"

static const struct observer *observers;

void observer_add(struct observer *observer)
{
    observer->next = observers;
    observers = observer;
}

void observer_before_context_end(struct context *context)
{
    for (const struct observer *observer = observers; observer; observer = observer->next) {
        if (observer->before_context_end)
            observer->before_context_end(context);
    }
}

void observer_release_memory(void)
{
    for (const struct observer *observer = observers; observer; observer = observer->next) {
        if (observer->release_memory)
            observer->release_memory();
    }
}
