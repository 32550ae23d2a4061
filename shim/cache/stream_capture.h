/* CUDA's stream captures, which record work into a graph. A call that spans a whole context, such
 * as our wait in a free, would destroy one. So the cache is suspended while any is open, and none
 * opens during such a call, just as none does during the driver's own free. */
#pragma once

#include "cache/context.h"

bool stream_captures_open(void);

/* A stream capture counts as open from before its begin until its end is certain. Counting one too
 * many only costs speed. `context` is NULL if it is not known. */
void stream_capture_opens(struct context *context);
void stream_capture_closed(void);

/* Remembers the stream on which one began, and whether its end will make a new graph. */
void stream_capture_add(CUstream stream, bool makes_graph);

/* Takes the one that began on that stream off the list, or returns NULL. It still counts until it
 * is settled: put back, or closed. */
struct stream_capture *stream_capture_take(CUstream stream);
bool stream_capture_makes_graph(const struct stream_capture *taken);
void stream_capture_settle(struct stream_capture *taken, bool still_open);

/* Asks the driver. */
bool stream_is_capturing(CUstream stream, bool if_unknown);

/* A context's end has closed those that were open in it. */
void stream_captures_end_with(CUcontext handle);

/* Keeps any from opening in the context. False, with nothing blocked, if one is open or could be
 * without our knowing. */
bool stream_captures_block(struct context *context);
void stream_captures_unblock(struct context *context);

/* Between these, this thread's waits for a stream and its frees leave open ones intact. */
CUstreamCaptureMode stream_capture_relax(void);
void stream_capture_restore(CUstreamCaptureMode mode);
