/* The sum or the largest of one value from each thread, all of which must call it. */
shared float each_thread[gl_WorkGroupSize.x];
shared float each_eighth[8];

float reduce(float value, bool takes_largest)
{
    each_thread[THREAD] = value;
    barrier();
    if (THREAD < 8) {
        for (uint i = THREAD + 8; i < gl_WorkGroupSize.x; i += 8) {
            value = takes_largest ? max(value, each_thread[i]) : value + each_thread[i];
        }
        each_eighth[THREAD] = value;
    }
    barrier();
    value = each_eighth[0];
    for (uint i = 1; i < 8; i++) {
        value = takes_largest ? max(value, each_eighth[i]) : value + each_eighth[i];
    }
    return value;
}

/* What an RMS norm multiplies by, given this thread's sum of squares. */
float norm_factor(float squares, uint width, float epsilon)
{
    return inversesqrt(reduce(squares, false) / float(width) + epsilon);
}
