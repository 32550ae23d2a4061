/* A Perfetto trace. Each process gets a track that marks its peak and its first failed allocation,
 * with counters of live and held bytes below it. Time runs from the first CUDA call of any. */
#include "format/protobuf.h"
#include "format/writer.h"
#include "wording/verdict.h"

#include <inttypes.h>

/* The fields' numbers in perfetto_trace.proto, by message, and then the values of its enums. */
// clang-format off
enum { TRACE_PACKET = 1 };
enum { PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT, PACKET_TRACK = 60 };
enum { TRACK_ID = 1, TRACK_NAME, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum { COUNTER_UNIT = 3, COUNTER_SHARED_AXIS = 7 };
enum { EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_VALUE = 30 };
enum { TYPE_INSTANT = 3, TYPE_COUNTER };
enum { UNIT_BYTES = 3 };
// clang-format on

/* A process's tracks have consecutive ids. */
enum {
    VERDICT_TRACK = 1,
    FIRST_PROCESS_TRACK,
    LIVE = 1,
    HELD,
    TRACKS_PER_PROCESS,
};

static void write_packet(FILE *out, uint64_t time, unsigned field, message *content)
{
    message packet = {0}, trace = {0};
    if (field == PACKET_EVENT)
        message_number(&packet, PACKET_TIME, time < INT64_MAX ? time : INT64_MAX);
    message_number(&packet, PACKET_SEQUENCE, 1);
    message_nest(&packet, field, content);
    message_nest(&trace, TRACE_PACKET, &packet);
    fwrite(trace.items, 1, trace.count, out);
    free(trace.items);
}

/* A track with a parent is a counter. */
static void write_track(FILE *out, uint64_t id, const char *name, uint64_t parent)
{
    message track = {0}, counter = {0};
    message_number(&track, TRACK_ID, id);
    message_text(&track, TRACK_NAME, name);
    if (parent) {
        message_number(&track, TRACK_PARENT, parent);
        message_number(&counter, COUNTER_UNIT, UNIT_BYTES);
        message_text(&counter, COUNTER_SHARED_AXIS, "bytes");
        message_nest(&track, TRACK_COUNTER, &counter);
    }
    write_packet(out, 0, PACKET_TRACK, &track);
}

static void write_mark(FILE *out, uint64_t track, uint64_t time, const char *name)
{
    message event = {0};
    message_number(&event, EVENT_TYPE, TYPE_INSTANT);
    message_number(&event, EVENT_TRACK, track);
    message_text(&event, EVENT_NAME, name);
    write_packet(out, time, PACKET_EVENT, &event);
}

static void write_count(FILE *out, uint64_t track, uint64_t time, uint64_t bytes)
{
    message event = {0};
    message_number(&event, EVENT_TYPE, TYPE_COUNTER);
    message_number(&event, EVENT_TRACK, track);
    message_number(&event, EVENT_VALUE, bytes);
    write_packet(out, time, PACKET_EVENT, &event);
}

static void write_timeline(struct typesetter *ts, const struct process *process, uint64_t track,
                           uint64_t start)
{
    const struct timeline *timeline = &process->timeline;
    const struct capture_slot *points = timeline->points;
    for (size_t i = 0; i < timeline->count; i++) {
        uint64_t time = start + i * timeline->step_ns;
        if (!i || points[i].live_bytes != points[i - 1].live_bytes)
            write_count(ts->out, track + LIVE, time, points[i].live_bytes);
        if (!i || points[i].held_bytes != points[i - 1].held_bytes)
            write_count(ts->out, track + HELD, time, points[i].held_bytes);
    }
    uint64_t end = start + timeline->count * timeline->step_ns;
    write_count(ts->out, track + LIVE, end, process->live_bytes);
    write_count(ts->out, track + HELD, end, process->held_bytes);
    if (timeline->count)
        write_mark(ts->out, track, start + timeline_peak(timeline) * timeline->step_ns,
                   TEXT(ts, "Peak: %s", typeset_size(ts, process->peak_live_bytes)));
}

static void write_process(struct typesetter *ts, const struct process *process, uint64_t track,
                          uint64_t start)
{
    const char *rank = process->rank >= 0 ? TEXT(ts, "rank %d, ", process->rank) : "";
    write_track(ts->out, track,
                TEXT(ts, "%s (%spid %" PRIu32 " on %s)", process->command, rank, process->pid,
                     process->host),
                0);
    write_track(ts->out, track + LIVE, "Live bytes", track);
    write_track(ts->out, track + HELD, "Held bytes", track);
    write_timeline(ts, process, track, start);
    if (process->out_of_memory)
        write_mark(ts->out, track, start + process->out_of_memory->at_ns, "Out of memory");
}

static void write_perfetto(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    const char *colour;
    typeset_open(&ts, out, model, view);
    write_track(out, VERDICT_TRACK,
                model->incomplete_reasons.count ? "gpushim: incomplete record" : "gpushim", 0);
    write_mark(out, VERDICT_TRACK, 0, verdict_line(&ts, &colour));
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        write_mark(out, VERDICT_TRACK, 0, model->incomplete_reasons.items[i]);
    /* The counters are of memory, so each leak of objects gets a mark. */
    for (size_t i = 0; view->gate && i < view->gate->findings.count; i++) {
        const struct finding *finding = &view->gate->findings.items[i];
        if (finding->tally && tally_is_of_objects(finding->tally))
            write_mark(out, VERDICT_TRACK, 0, verdict_on_finding(&ts, finding));
    }

    const struct process *processes = model->processes.items;
    uint64_t origin = UINT64_MAX;
    for (size_t i = 0; i < model->processes.count; i++)
        origin = processes[i].start_ns < origin ? processes[i].start_ns : origin;
    for (size_t i = 0; i < model->processes.count; i++)
        write_process(&ts, &processes[i], FIRST_PROCESS_TRACK + i * TRACKS_PER_PROCESS,
                      processes[i].start_ns - origin);
    typeset_close(&ts);
}

const struct format format_perfetto = {"perfetto", ".pftrace", write_perfetto};
