"""The template parameters of CK's device ops, in order, each with our name for it and CK's."""

from __future__ import annotations

from dataclasses import dataclass

from ckwork.config.config import Config

Parameters = dict[str, str]


@dataclass(frozen=True, eq=False)
class DeviceOp:
    name: str
    variant: str
    instruction: str
    parameters: Parameters
    optional: int = 0  # how many at the end have defaults
    counts_extra_rows: bool = False  # the others take true or false

    @property
    def has_batch_axis(self) -> bool:
        """Split-K's clusters count a leading axis, of length 1, for the K slice."""
        return self.variant == "split_k"


def _each(matrices: str, ours: str, theirs: str) -> Parameters:
    return {f"{matrix.lower()}_{ours}": f"{matrix}{theirs}" for matrix in matrices.split()}


def _copies(own_chunks: bool = False) -> Parameters:
    parameters: Parameters = {}
    for matrix, rows in ("AM", "BN"):
        k = f"{matrix}K" if own_chunks else "K"
        for ours, theirs in (
            ("cluster_lengths", f"BlockTransferThreadClusterLengths_{k}0_{rows}_{k}1"),
            ("cluster_order", "BlockTransferThreadClusterArrangeOrder"),
            ("src_access_order", "BlockTransferSrcAccessOrder"),
            ("src_vector_dim", "BlockTransferSrcVectorDim"),
            ("src_scalar_per_vector", "BlockTransferSrcScalarPerVector"),
            ("dst_scalar_per_vector", f"BlockTransferDstScalarPerVector_{k}1"),
            ("lds_extra", f"BlockLds{'' if own_chunks else 'Add'}Extra{rows}"),
        ):
            parameters |= _each(matrix, ours, theirs)
    return parameters


def _shuffle(repeat: str, prefix: str, vector: str) -> Parameters:
    return {
        "m_repeat_per_shuffle": f"CShuffleM{repeat}PerShuffle",
        "n_repeat_per_shuffle": f"CShuffleN{repeat}PerShuffle",
        "c_cluster_lengths": f"{prefix}BlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock",
        "c_scalar_per_vector": f"{prefix}BlockTransferScalarPerVector_{vector}",
    }


def _dtypes(matrices: str) -> Parameters:
    return _each(matrices, "dtype", "DataType")


_LAYOUTS = _each("A B C", "layout", "Layout")
_OPS = _each("A B C", "op", "ElementwiseOperation")
_SPEC = {"gemm_spec": "GemmSpec"}
_BLOCK = {"block_size": "BlockSize", "m_per_block": "MPerBlock", "n_per_block": "NPerBlock"}
_XDL = {"m_per_xdl": "MPerXDL", "n_per_xdl": "NPerXDL", "m_repeat": "MXdlPerWave", "n_repeat": "NXdlPerWave"}
_WMMA = {"m_per_wmma": "MPerWmma", "n_per_wmma": "NPerWmma", "m_repeat": "MRepeat", "n_repeat": "NRepeat"}
_LOOP = {"loop_scheduler": "LoopSched", "pipeline": "PipelineVer"}

_SPLIT_START = _dtypes("A B C Acc") | _LAYOUTS | _OPS
_SPLIT_TILE = _BLOCK | {"k0_per_block": "K0PerBlock", "k1": "K1"} | _XDL | _copies()
_SPLIT_SHUFFLE = _shuffle("Repeat", "C", "NWaveNPerXDL")
_WMMA_REST = {
    **_dtypes("C Acc CShuffle"),
    **_OPS,
    **_SPEC,
    "num_prefetch": "NumPrefetch",
    **_BLOCK,
    "k_per_block": "KPerBlock",
    "k1": "K1",
    **_WMMA,
    **_copies(),
    **_shuffle("Repeat", "CShuffle", "NPerBlock"),
    **_LOOP,
}
_MULTIPLE_D = {
    **_each("A B", "layout", "Layout"),
    "ds_layouts": "DsLayout",
    "e_layout": "ELayout",
    **_dtypes("A B Acc CShuffle"),
    "ds_dtypes": "DsDataType",
    "e_dtype": "EDataType",
    **_each("A B CDE", "op", "ElementwiseOperation"),
    **_SPEC,
    "num_prefetch": "NumGemmKPrefetchStage",
    **_BLOCK,
    "k_per_block": "KPerBlock",
    "ak1": "AK1",
    "bk1": "BK1",
    **_XDL,
    **_copies(own_chunks=True),
    **_shuffle("XdlPerWave", "CDE", "NPerBlock"),
    **_LOOP,
    "compute_dtype": "ComputeDataType",
}
_SPLIT_K_TAIL = {
    "compute_dtype": "ComputeType",
    "pipeline": "PipelineVer",  # before the scheduler here, and after it everywhere else
    "loop_scheduler": "LoopSched",
    "a_lds_dtype": "LDSTypeA",
    "b_lds_dtype": "LDSTypeB",
}
_DIRECT_STORE = {
    "c_vector_dim": "CThreadTransferSrcDstVectorDim",
    "c_scalar_per_vector": "CThreadTransferDstScalarPerVector",
}

MULTIPLE_D = DeviceOp("DeviceGemmMultipleD_Xdl_CShuffle", "multiple_d", "mfma", _MULTIPLE_D, 3, counts_extra_rows=True)
STREAM_K = DeviceOp(
    "DeviceGemmXdlStreamK", "stream_k", "mfma", _SPLIT_START | _SPLIT_TILE | _SPLIT_SHUFFLE, counts_extra_rows=True
)
SPLIT_K = DeviceOp(
    "DeviceGemmXdlSplitKCShuffle",
    "split_k",
    "mfma",
    _SPLIT_START | _SPEC | _SPLIT_TILE | _SPLIT_SHUFFLE | _SPLIT_K_TAIL,
    5,
)
V2R4 = DeviceOp("DeviceGemmXdlSplitK", "split_k", "mfma", _SPLIT_START | _SPEC | _SPLIT_TILE | _DIRECT_STORE)
WMMA = DeviceOp("DeviceGemmWmma_CShuffle", "wmma", "wmma", _LAYOUTS | _dtypes("A B") | _WMMA_REST, 2)
FPA_INTB = DeviceOp(
    "DeviceFpAintBGemm_Wmma_CShuffle", "fpa_intb", "wmma", _LAYOUTS | _dtypes("A B Scale") | _WMMA_REST, 2
)

DEVICE_OPS = {op.name: op for op in (MULTIPLE_D, SPLIT_K, V2R4, STREAM_K, WMMA, FPA_INTB)}


def device_op_of(config: Config) -> DeviceOp:
    if config.variant == "split_k" and config.epilogue == "direct":
        return V2R4
    return next(op for op in DEVICE_OPS.values() if op.variant == config.variant)
