#include "format/json/stack.h"

json_t *frame_json(const struct frame *const *item)
{
    const struct frame *frame = *item;
    json_t *object = json_object();
    put_text(object, "function", frame->function);
    put_text(object, "file", frame->file);
    put_known(object, "line", frame->file, frame->line);
    put_text(object, "module", *frame->module->path ? frame->module->path : NULL);
    put_number(object, "offset", frame->offset);
    put(object, "inlined", json_boolean(frame->inlined));
    return object;
}

void put_stack_as(json_t *object, const struct stack *stack, json_t *list)
{
    put_known(object, "headline", stack->frames.count, (json_int_t)stack->headline);
    put(object, "truncated", json_boolean(stack->truncated));
    put(object, "frames", list);
}

void put_stack(json_t *object, const struct stack *stack)
{
    put_stack_as(object, stack, MAP(stack->frames, frame_json));
}
