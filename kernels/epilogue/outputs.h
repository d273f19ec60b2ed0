// Where finished sums go. An epilogue calls output(row, column, vector), counting from the tile's corner.
#pragma once
#include "epilogue/element_wise.h"
#include "schedule/tile_map.h"

namespace ck {

// C = op(sums, D0, D1, ...). The Ds are read at the places being stored, so fusing the op costs no extra pass over C.
template <class Cfg> struct Store {
    using CType = typename Cfg::CType;
    const Problem<Cfg>& problem;
    Tile tile;

    template <class T, int N> CK_DEVICE void operator()(int row, int column, Vec<T, N> sums) const {
        if (is_inside(row, column))
            store(at<CType>(problem.c, row, column), finish(row, column, sums, typename Cfg::Ds{}));
    }

    // Stores to the padding are dropped.
    CK_DEVICE bool is_inside(int row, int column) const {
        return (!Cfg::A::pads_rows || tile.row + row < problem.m) &
               (!Cfg::B::pads_rows || tile.column + column < problem.n);
    }

    template <class T> CK_DEVICE T* at(const Matrix& matrix, int row, int column) const {
        return Cfg::c_row_major ? matrix.at<T>(tile.row + row, tile.column + column)
                                : matrix.at<T>(tile.column + column, tile.row + row);
    }

    template <class T, int N, class... Ds>
    CK_DEVICE Vec<CType, N> finish(int row, int column, Vec<T, N> sums, List<Ds...>) const {
        return apply_op(sums, load<N>(at<typename Ds::Type>(problem.ds[Ds::index], row, column))...);
    }

    template <class T, int N, class... Vectors> CK_DEVICE Vec<CType, N> apply_op(Vec<T, N> sums, Vectors... ds) const {
        Vec<CType, N> result{};
        CK_UNROLL for (int i = 0; i < N; i++)
            result.set(i, convert<CType>(Cfg::op(problem.alpha, problem.beta, widen(sums[i]), widen(ds[i])...)));
        return result;
    }
};

// C += op(sums), into a C that the host has zeroed. Each add rounds to C's type, in whatever order the blocks finish.
template <class Cfg> struct AtomicAdd {
    using CType = typename Cfg::CType;
    Store<Cfg> place;

    CK_DEVICE AtomicAdd(const Problem<Cfg>& problem, Tile tile) : place{problem, tile} {}

    template <class T, int N> CK_DEVICE void operator()(int row, int column, Vec<T, N> sums) const {
        if (!place.is_inside(row, column)) return;
        constexpr int per_atomic = smaller(N, 4 / sizeof(CType));
        CType* const to = place.template at<CType>(place.problem.c, row, column);
        const Vec<CType, N> addend = place.apply_op(sums);
        CK_UNROLL for (int i = 0; i < N / per_atomic; i++)
            atomic_add(to + i * per_atomic, addend.template part<per_atomic>(i));
    }
};

}  // namespace ck
