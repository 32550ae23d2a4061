#include "model/merge_stack.h"

#include "symbols/locate.h"
#include "symbols/named.h"

static const struct location *locate(const struct merge *merge, uint64_t frame)
{
    const struct capture *capture = merge->capture;
    uint64_t offset = CAPTURE_FRAME_OFFSET(frame);
    if (CAPTURE_FRAME_MODULE(frame) != CAPTURE_NAMED_MODULE)
        return module_locate(merge->modules[CAPTURE_FRAME_MODULE(frame)], offset);
    size_t index = capture_named_frame_index(capture, offset);
    if (!merge->named[index])
        merge->named[index] =
            named_locate(&merge->model->modules, capture->named_frames.items[index],
                         capture->header->start_ns, 0);
    return merge->named[index];
}

void merge_trace(const struct merge *merge, uint32_t offset, struct trace *trace)
{
    trace->key = (struct stack_key){0};
    trace->depth = trace->truncated = 0;
    if (!offset)
        return;
    const struct capture *capture = merge->capture;
    const struct capture_stack *stack = capture->stacks.items[capture_stack_index(capture, offset)];
    trace->truncated = stack->truncated;
    bool has_named = false;
    for (; trace->depth < stack->depth; trace->depth++) {
        trace->locations[trace->depth] = locate(merge, stack->frames[trace->depth]);
        has_named |= trace->locations[trace->depth]->frames.items->is_named;
    }
    for (size_t i = 0; i < trace->depth; i++) {
        const struct location *location = trace->locations[i];
        const struct frame *frame = location->frames.items;
        if (!location->identity || (has_named && frame_is_interpreter_glue(frame)))
            continue;
        trace->key.calls = hash_number(trace->key.calls, location->identity);
        trace->key.modules = hash_number(trace->key.modules, frame->module->name_hash);
        if (frame->is_named) /* two functions of a file may have one name */
            trace->key.modules = hash_number(trace->key.modules, frame->line);
    }
}

struct stack_key merge_stack(const struct merge *merge, uint32_t offset, struct stack *stack)
{
    struct trace trace;
    merge_trace(merge, offset, &trace);
    stack_build(stack, trace.locations, trace.depth, trace.truncated);
    return trace.key;
}
