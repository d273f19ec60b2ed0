// Which accesses are sure to happen before which others.
//
// A wave's own accesses are in order, and a barrier orders its block's. Beyond that, one wave must release (a fence,
// then an atomic write) and another acquire (an atomic read of the same word, then a fence). What a release makes
// known is a node in a graph, which points to what its wave knew then. The graph is searched only when two accesses
// would otherwise race, so a ticket costs the same however many blocks have drawn one.
#pragma once
#include "machine.h"

namespace ordering {

struct Stamp {  // an access: all zeros if there has been none
    u32 time, block;
    u16 site, thread;
};

struct Node {
    u32 parents[2];
    u32 time;
    u32 block, wave, barrier_time;  // a release covers its wave up to `time`, and its block up to the last barrier
    bool is_release, is_for_block_only;
    u32 visited_by;
};

struct WaveState {
    u32 seen;      // what its atomics have read
    u32 acquired;  // the part of that which a fence has followed
    u32 released;  // what its atomics will pass on
    Node block_release;  // a block-scope release, which becomes a node only if an atomic follows
};

struct BlockState {
    u32 start_time, barrier_time;
    WaveState waves[max_threads / 32];
};

static u32 now;
static BlockState* blocks;  // by slot
static Node* nodes;         // node 0 stands for knowing nothing
static u32 *search_stack, node_count, node_capacity, searches;
static struct Answer { u32 root, asker, block, wave, time; } answers[256];

// The releases that searches have passed, so that a block which reads from n others walks the graph once, not n times.
constexpr u32 landmark_count = 1 << 18;
static struct Landmark { u32 root, node; }* landmarks;
inline Landmark& landmark_of(u32 block_id, u32 wave) { return landmarks[(block_id + wave * 40503) % landmark_count]; }

inline BlockState& this_block() { return blocks[block->slot]; }
inline u32 wave_of(const Stamp& stamp) { return stamp.thread >> __builtin_ctz(launch->wave_size); }

inline void begin_launch() {
    now = 0, searches = 0, node_count = 1, node_capacity = 0;
    blocks = (BlockState*)calloc(max_slots, sizeof(BlockState));
    landmarks = (Landmark*)calloc(landmark_count, sizeof(Landmark));
    __builtin_memset(answers, 0, sizeof answers);
}

inline void end_launch() {
    free(blocks), free(landmarks), free(nodes), free(search_stack);
    nodes = nullptr, search_stack = nullptr;
}

inline void begin_block() { now++, this_block() = {now, now}; }

inline u32 add(const Node& node) {
    if (node_count >= node_capacity) {
        node_capacity = 2 * node_capacity + 1024;
        nodes = (Node*)realloc(nodes, node_capacity * sizeof(Node));
        search_stack = (u32*)realloc(search_stack, node_capacity * sizeof(u32));
    }
    nodes[node_count] = node;
    return node_count++;
}

inline u32 join(u32 known, u32 news) {
    if (!news || news == known || (known && nodes[known].parents[1] == news)) return known;
    return known ? add({{known, news}, now}) : news;
}

inline void barrier() {
    BlockState& state = this_block();
    state.barrier_time = ++now;
    WaveState all = {};
    for (u32 w = 0; w < block->wave_count; w++) {
        const WaveState &wave = state.waves[w], &first = state.waves[0];
        if (!w || wave.seen != first.seen) all.seen = join(all.seen, wave.seen);
        if (!w || wave.acquired != first.acquired) all.acquired = join(all.acquired, wave.acquired);
        if (!w || wave.released != first.released) all.released = join(all.released, wave.released);
    }
    for (u32 w = 0; w < block->wave_count; w++) state.waves[w] = all;
}

inline void acquire(const Site& site, u32 wave) {
    WaveState& state = this_block().waves[wave];
    if (site.flags & Acquires && !(site.flags & BlockScope)) state.acquired = state.seen;
}

inline void release(const Site& site, u32 wave) {
    if (!(site.flags & Releases)) return;
    WaveState& state = this_block().waves[wave];
    bool for_block = site.flags & BlockScope;
    Node node = {{state.seen, state.released}, now, block->id, wave, this_block().barrier_time, true, for_block};
    if (for_block) state.block_release = node;
    else state.released = add(node);
}

// What an atomic write by this wave passes on.
inline u32 news_from(u32 wave) {
    WaveState& state = this_block().waves[wave];
    if (state.block_release.is_release) {
        state.block_release.parents[1] = state.released;
        state.released = add(state.block_release), state.block_release = {};
    }
    return state.released;
}

// The time up to which `node` makes known the accesses of the stamp's wave.
inline u32 covered_until(const Node& node, const Stamp& stamp) {
    if (!node.is_release || node.block != stamp.block || (node.is_for_block_only && node.block != block->id)) return 0;
    return node.wave == wave_of(stamp) ? node.time : node.barrier_time;
}

inline bool covers(u32 root, const Stamp& stamp) {
    if (!root) return false;
    const u32 wave = wave_of(stamp);
    Answer& answer = answers[mix(u64(root) << 32 ^ stamp.block * 32 ^ wave) >> 56];
    if (answer.root == root && answer.asker == block->id && answer.block == stamp.block && answer.wave == wave &&
        stamp.time <= answer.time)
        return true;
    auto is_covered_by = [&](Landmark mark) { return mark.root == root && stamp.time <= covered_until(nodes[mark.node], stamp); };
    if (is_covered_by(landmark_of(stamp.block, wave)) || is_covered_by(landmark_of(stamp.block, 0))) return true;
    u32 depth = 0;
    search_stack[depth++] = root, searches++;
    while (depth) {
        const u32 index = search_stack[--depth];
        const Node& node = nodes[index];
        if (node.is_release) landmark_of(node.block, node.wave) = {root, index};
        if (u32 until = covered_until(node, stamp); stamp.time <= until)
            return answer = {root, block->id, stamp.block, wave, until}, true;
        for (u32 parent : node.parents)  // a node older than the access can know nothing of it
            if (parent && nodes[parent].visited_by != searches && nodes[parent].time >= stamp.time)
                nodes[parent].visited_by = searches, search_stack[depth++] = parent;
    }
    return false;
}

}  // namespace ordering
