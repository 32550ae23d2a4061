/* ranges nested|many|cost|environment: each allocation has a size by which a test finds it. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void start(void);
void leak(size_t size);
double best_time(void (*function)(void), int count);
void pair(void);

static int push_in(nvtxDomainHandle_t domain, int type, nvtxMessageValue_t message)
{
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = type,
                                   .message = message};
    return domain ? nvtxDomainRangePushEx(domain, &event) : nvtxRangePushEx(&event);
}

static int push_registered(nvtxDomainHandle_t domain, nvtxStringHandle_t string)
{
    return push_in(domain, NVTX_MESSAGE_TYPE_REGISTERED,
                   (nvtxMessageValue_t){.registered = string});
}

static void *on_thread(void *unused)
{
    start();
    leak(1003);
    nvtxRangePushA("left open");
    leak(1004);
    return unused;
}

static void in_domains(void)
{
    nvtxDomainHandle_t a = nvtxDomainCreateA("a"), b = nvtxDomainCreateW(L"b");
    printf("%d\n", push_registered(a, nvtxDomainRegisterStringA(a, "registered")));
    leak(1006);
    push_registered(b, nvtxDomainRegisterStringW(b, L"wide, registered"));
    printf("%d\n", nvtxDomainRangePop(a));
    leak(1007);
    nvtxDomainRangePop(a);
    leak(1008);
    nvtxDomainRangePop(b);
    nvtxDomainDestroy(a);
}

static void nested(void)
{
    char label[1000] = "before CUDA";
    printf("%d\n", nvtxRangePushA(label));
    memset(label, 'x', sizeof label - 1);
    start();
    leak(1001);
    printf("%d\n", nvtxRangePushW(L"gr\u00f6\u00dfe <\U0001F600>"));
    leak(1002);
    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, NULL);
    pthread_join(thread, NULL);
    printf("%d\n", nvtxRangePop());
    push_in(NULL, NVTX_MESSAGE_UNKNOWN, (nvtxMessageValue_t){0});
    leak(1005);
    nvtxRangePop();
    in_domains();
    nvtxRangePushA(label);
    leak(1009);
    for (int i = 0; i < 3; i++)
        nvtxRangePop();
    nvtxMarkA("mark");
    printf("%d\n", (int)nvtxRangeStartA("not nested"));
    for (int i = 0; i < 3; i++) {
        if (i == 1)
            push_in(NULL, NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "second turn"});
        leak(i == 1 ? 1010 : 1011);
        nvtxRangePop();
    }
}

static void many(void)
{
    start();
    nvtxRangePushA("outermost");
    for (int i = 0; i < 5000; i++)
        nvtxRangePushA("deep");
    leak(1000000);
    for (int i = 0; i < 5000; i++)
        nvtxRangePop();
    leak(1001);
    for (int i = 0; i < 20000; i++) {
        char label[32];
        snprintf(label, sizeof label, "step %d", i);
        push_registered(NULL, nvtxDomainRegisterStringA(NULL, label));
        if (i % 10 == 0)
            leak(1);
        nvtxRangePop();
    }
}

static void environment(void)
{
    const char *before = getenv("NVTX_INJECTION64_PATH");
    nvtxRangePushA("range");
    printf("%d %d\n", !before, !getenv("NVTX_INJECTION64_PATH"));
    start();
    leak(1001);
    for (char **variable = environ; *variable; variable++) {
        if (strstr(*variable, "NVTX_INJECTION") == *variable)
            puts(*variable);
    }
}

static void push_and_pop(void)
{
    nvtxRangePushA("a label of some 32 characters ..");
    nvtxRangePop();
}

static void cost(void)
{
    start();
    printf("%.0f\n", best_time(pair, 2000));
    nvtxRangePushA("range");
    printf("%.0f\n%.0f\n", best_time(pair, 2000), best_time(push_and_pop, 5000));
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    if (!strcmp(arguments[1], "nested"))
        nested();
    else if (!strcmp(arguments[1], "many"))
        many();
    else if (!strcmp(arguments[1], "cost"))
        cost();
    else
        environment();
    return 0;
}
