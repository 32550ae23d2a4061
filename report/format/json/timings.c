#include "format/json/timings.h"

static const char *const timing_kinds[] = {
    [CAPTURE_GPU_KERNEL] = "kernel",
    [CAPTURE_GPU_COPY] = "copy",
    [CAPTURE_HOST_CALL] = "call",
};

static json_t *table_json(const struct timing_table *table)
{
    json_t *array = json_array();
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct timing *row = &table->rows.items[i];
        json_t *object = json_object();
        put_text(object, "kind", timing_kinds[row->of]);
        put_text(object, "name", row->name);
        put(object, "share",
            json_real(row->total_ns ? (double)row->total_ns / (double)table->total_ns : 0));
        put_number(object, "total_ns", row->total_ns);
        put_number(object, "calls", row->calls);
        put_number(object, "mean_ns", row->total_ns / row->calls);
        put_number(object, "min_ns", row->least_ns);
        put_number(object, "max_ns", row->most_ns);
        append(array, object);
    }
    return array;
}

json_t *timings_json(const struct timings *timings)
{
    if (!timings->wanted)
        return json_null();
    json_t *object = json_object();
    put(object, "complete", json_boolean(!timings->problems.count && !timings->dropped));
    put_strings(object, "problems", &timings->problems);
    put_number(object, "dropped", timings->dropped);
    put(object, "gpu", table_json(&timings->gpu));
    put(object, "host", table_json(&timings->host));
    return object;
}
