// How the waves of a block share its tile, and the sums that each lane keeps.
//
// A wave covers m_repeat x n_repeat instructions. As in CK the repeats are outermost, so the waves'
// pieces interleave. With 2 x 2 waves and 2 x 2 repeats:
//
//     0 1 0 1
//     2 3 2 3
//     0 1 0 1
//     2 3 2 3
#pragma once
#include "target/target.h"

namespace ck {

template <class Cfg> struct Waves {
    using Instruction = typename Cfg::Instruction;

    static CK_DEVICE int lane() { return threadIdx.x % Instruction::wave_size; }
    static CK_DEVICE int wave() { return threadIdx.x / Instruction::wave_size; }

    // Where this wave's piece starts in the tile.
    static CK_DEVICE int row(int repeat) { return (repeat * Cfg::m_waves + wave() / Cfg::n_waves) * Instruction::m; }
    static CK_DEVICE int column(int repeat) { return (repeat * Cfg::n_waves + wave() % Cfg::n_waves) * Instruction::n; }

    // Where result `i` of that piece lies.
    static CK_DEVICE int result_row(int repeat, int i) { return row(repeat) + Instruction::result_row(lane(), i); }
    static CK_DEVICE int result_column(int repeat, int i) {
        return column(repeat) + Instruction::result_column(lane(), i);
    }
};

template <class Cfg> struct Accumulators {
    using Type = typename Cfg::AccType;
    static constexpr int per_piece = Cfg::Instruction::results, size = Cfg::m_repeat * Cfg::n_repeat * per_piece;

    typename Cfg::Instruction::Sums piece[Cfg::m_repeat][Cfg::n_repeat];

    // All of them as one list, for code that doesn't care where in the tile they lie.
    CK_DEVICE Type operator[](int i) const {
        return piece[i / per_piece / Cfg::n_repeat][i / per_piece % Cfg::n_repeat][i % per_piece];
    }
    CK_DEVICE void set(int i, Type x) {
        piece[i / per_piece / Cfg::n_repeat][i / per_piece % Cfg::n_repeat].set(i % per_piece, x);
    }
};

}  // namespace ck
