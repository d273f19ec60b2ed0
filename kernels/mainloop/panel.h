// The rows of A, or the columns of B, that one tile needs, in global memory.
#pragma once
#include "schedule/tile_map.h"

namespace ck {

template <class Cfg, class Side> struct Panel {
    using Type = typename Side::Type;
    Matrix matrix;
    int first_row, rows, depth;

    CK_DEVICE Panel(const Problem<Cfg>& problem, Tile tile)
        : matrix(problem.template matrix<Side>()),
          first_row(Side::is_a ? tile.row : tile.column),
          rows(problem.template rows<Side>() - first_row),
          depth(problem.k) {}

    CK_DEVICE bool has_row(int row) const { return !Side::pads_rows || row < rows; }
    CK_DEVICE bool has_k(int k) const { return !Cfg::pads_k || k < depth; }

    // Padding is virtual: a vector beyond the edge is not loaded, and counts as zeros.
    template <int N> CK_DEVICE Vec<Type, N> load_or_zero(int row, int k) const {
        if (!(has_row(row) & has_k(k))) return {};
        return load<N>(Side::k_contiguous ? matrix.at<Type>(first_row + row, k) : matrix.at<Type>(k, first_row + row));
    }
};

// What happens to an element between global memory and LDS: its op, if it has one, and a change of type.
template <class Side> struct ApplyInputOp {
    using From = typename Side::Type;
    using To = typename Side::LdsType;
    static constexpr bool keeps_zero = !Side::has_op, keeps_bits = keeps_zero && is_same<From, To>;

    CK_DEVICE To operator()(From x, int /* row of the thread's box */) const {
        if constexpr (Side::has_op) return convert<To>(Side::op(widen(x)));
        else return convert<To>(x);
    }
};

}  // namespace ck
