/* One head in shared memory, for a workgroup of 64. */
shared float head[512];

/* Its value `i`, or 0 past its end. For the 8-bit cache, that is after the Hadamard transform of
 * each whole run of 32. */
float spread(uint i)
{
    if (KV_BYTES != 1 || (i | 31u) >= head_size) {
        return i < head_size ? head[i] : 0.0;
    }
    float sum = 0.0;
    for (uint j = 0; j < 32; j++) {
        const float x = head[i / 32 * 32 + j];
        sum += (bitCount(i & j) & 1) == 0 ? x : -x;
    }
    return sum * 0.1767766953;
}
