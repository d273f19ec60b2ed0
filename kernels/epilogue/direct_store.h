// The epilogue of CK's v2r4: each lane stores its sums one by one, from where the instruction left them.
//
// It needs no LDS and no barrier, but every store is a single element. Compare c_shuffle.h.
#pragma once
#include "mainloop/waves.h"

namespace ck {

template <class Cfg, class Output> CK_DEVICE void direct_store(const Accumulators<Cfg>& acc, const Output& output) {
    CK_UNROLL for (int m = 0; m < Cfg::m_repeat; m++)
        CK_UNROLL for (int n = 0; n < Cfg::n_repeat; n++)
            CK_UNROLL for (int i = 0; i < Cfg::Instruction::results; i++)
                output(Waves<Cfg>::result_row(m, i), Waves<Cfg>::result_column(n, i), single(acc.piece[m][n][i]));
}

}  // namespace ck
