// A block's own record of what it did and when, for run(..., trace=True). Otherwise none of this is compiled in.
#pragma once
#include "schedule/tile_map.h"
#include "target/clock.h"

namespace ck {

// One segment of a block's life. It lasts until the next begins, so it includes its epilogue.
struct TraceEntry {
    u64 start, end;
    int block, index, role, compute_unit, ordinal;
    Segment segment;  // its tile_index is -1 in a padding block
};

struct TraceLog {
    int count, capacity;

    CK_DEVICE TraceEntry* entries() { return reinterpret_cast<TraceEntry*>(this + 1); }
};

template <bool On> struct Tracer {
    explicit CK_DEVICE Tracer(TraceLog*, bool = true) {}
    CK_DEVICE void identify(Role, int) {}
    CK_DEVICE void begin(Segment) {}
};

template <> struct Tracer<true> {
    TraceLog* log;
    bool writes;  // one thread does, for each team that works on segments of its own
    TraceEntry entry;

    explicit CK_DEVICE Tracer(TraceLog* log, bool writes = threadIdx.x == 0)
        : log(log), writes(writes),
          entry{clock_ticks(), 0, int(blockIdx.x), int(blockIdx.x), int(Role::DataParallel), compute_unit(), 0, {-1}} {}

    CK_DEVICE ~Tracer() { finish_entry(); }

    // The part that the block plays in what it begins next, and its number in the plan.
    CK_DEVICE void identify(Role role, int index) {
        if (entry.segment.tile_index >= 0) finish_entry();
        entry.role = int(role);
        entry.index = index;
    }

    CK_DEVICE void begin(Segment segment) {
        identify(Role(entry.role), entry.index);
        entry.segment = segment;
    }

  private:
    CK_DEVICE void finish_entry() {
        entry.end = clock_ticks();
        if (writes && (entry.segment.tile_index >= 0 || Role(entry.role) == Role::Padding))
            if (const int slot = count_up(&log->count); slot < log->capacity) log->entries()[slot] = entry;
        entry.start = entry.end;
        entry.ordinal++;
        entry.segment.tile_index = -1;
    }
};

}  // namespace ck
