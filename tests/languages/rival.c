/* An NVTX tool that the user has named, or that a driver offers. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table);
int cuNvtxGetInjectionInitializer(int kind, NvtxInitializeInjectionNvtxFunc_t *found);

static int push(const char *label)
{
    return printf("the rival saw %s\n", label);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, NULL))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    return 1;
}

int cuNvtxGetInjectionInitializer(int kind, NvtxInitializeInjectionNvtxFunc_t *found)
{
    *found = InitializeInjectionNvtx2;
    return kind != 1;
}
