/* Graph nodes that allocate or free memory, or take over another graph. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "hooks/alloc.h"
#include "hooks/object.h"
#include "record/ledger.h"

static void note_graph_free(uint64_t address)
{
    global_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, address);
    if (block && !block->site && block->memory.state == POOL_LIVE) {
        ledger_note_free(block);
        ledger_drop(block);
    }
    global_unlock();
}

CUresult on_graph_alloc_node(const struct call *call)
{
    const CUDA_MEM_ALLOC_NODE_PARAMS *node = call_pointer(call, 4);
    CUresult result = call_forward_retrying(call);
    if (!result)
        alloc_record_in_graph(node->dptr, node->bytesize);
    return result;
}

CUresult on_graph_free_node(const struct call *call)
{
    CUresult result = call_forward_retrying(call);
    if (!result)
        note_graph_free(call_argument(call, 4));
    return result;
}

CUresult on_graph_node(const struct call *call)
{
    const CUgraphNodeParams *node = call_pointer(call, call->hook->arg);
    CUresult result = on_copy(call);
    if (!result && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        alloc_record_in_graph(node->alloc.dptr, node->alloc.bytesize);
    if (!result && node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        note_graph_free(node->free.dptr);
    if (!result && node->type == CU_GRAPH_NODE_TYPE_GRAPH &&
        node->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
        object_give_away((uintptr_t)node->graph.graph);
    return result;
}
