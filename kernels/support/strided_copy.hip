// Copies a matrix between any two layouts, for arrays that a GEMM kernel can't address as they are.
// CuPy's own copy needs ROCm's Thrust headers, which an AMD machine may not have.

// Strides are in bytes, and may be zero or negative.
struct Strided {
    char* data;
    long long outer_stride, inner_stride;
};

extern "C" __global__ void strided_copy(Strided to, Strided from, int outer, int inner, int element_bytes,
                                        int aligned) {
    const long long count = (long long)outer * inner, threads = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) {
        char* const target = to.data + i / inner * to.outer_stride + i % inner * to.inner_stride;
        const char* const source = from.data + i / inner * from.outer_stride + i % inner * from.inner_stride;
        if (aligned && element_bytes == 4) *(int*)target = *(const int*)source;
        else if (aligned && element_bytes == 2) *(short*)target = *(const short*)source;
        else for (int byte = 0; byte < element_bytes; byte++) target[byte] = source[byte];
    }
}
