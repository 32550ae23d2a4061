/* With assertions on, a wrong use of a lock aborts. Each case runs in a child. */
#include "base/lock.h"

#include "expect.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct lock outer = LOCK_WITH_RANK(LOCK_SESSION), inner = LOCK_WITH_RANK(LOCK_FENCE),
                   other_inner = LOCK_WITH_RANK(LOCK_FENCE);

static bool aborts(void (*use)(void))
{
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        use();
        _exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child);
    EXPECT(!status || WTERMSIG(status) == SIGABRT);
    return status;
}

static void in_order(void)
{
    lock_take(&outer);
    lock_take(&inner);
    global_lock();
    EXPECT(lock_held(LOCK_SESSION) && lock_held(LOCK_GLOBAL) && !lock_held(LOCK_CONTEXTS));
    global_unlock();
    lock_release(&inner);
    lock_release(&outer);
    lock_check_order(LOCK_LOADER);
}

static void reversed(void)
{
    lock_take(&inner);
    lock_take(&outer);
}

static void reversed_with_a_time_limit(void)
{
    lock_take(&inner);
    EXPECT(lock_take_within(&outer, 0) && lock_held(LOCK_SESSION));
    EXPECT(!lock_take_within(&outer, 0));
}

static void two_of_one_rank(void)
{
    lock_take(&inner);
    lock_take(&other_inner);
}

static void global_twice(void)
{
    global_lock();
    global_lock();
}

static void the_loader_under_a_lock(void)
{
    lock_take(&outer);
    lock_check_order(LOCK_LOADER);
}

static void *release_inner(void *unused)
{
    lock_release(&inner);
    return unused;
}

static void released_by_another_thread(void)
{
    pthread_t thread;
    lock_take(&inner);
    pthread_create(&thread, NULL, release_inner, NULL);
    pthread_join(thread, NULL);
}

int main(void)
{
    EXPECT(!aborts(in_order));
    EXPECT(!aborts(reversed_with_a_time_limit));
    EXPECT(aborts(reversed));
    EXPECT(aborts(two_of_one_rank));
    EXPECT(aborts(global_twice));
    EXPECT(aborts(the_loader_under_a_lock));
    EXPECT(aborts(released_by_another_thread));
}
