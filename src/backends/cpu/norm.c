/* RMS norms that are not part of another operation. */
#include "backends/cpu/cpu.h"

#include <math.h>

typedef struct job {
    const jn_cpu *cpu;
    jn_rows out; /* has no data if the result stays in `x` */
    jn_rows x;
    size_t width;
    jn_norm norm;
    float factor;
} job;

void jn_cpu_rms_norm(const jn_cpu *cpu, float *out, const float *x, jn_norm norm, size_t n)
{
    const float mean = cpu->kernels->dot(x, x, n) / (float)n;
    cpu->kernels->scale(out, x, 1.0F / sqrtf(mean + norm.epsilon), norm.weights, n);
}

static void do_token(const void *argument, size_t token, size_t thread)
{
    const job *j = argument;
    float *x = jn_row(j->x, token);
    (void)thread;
    jn_cpu_rms_norm(j->cpu, x, x, j->norm, j->width);
    if (j->out.data) {
        j->cpu->kernels->blend(jn_row(j->out, token), j->factor, x, j->factor, j->width);
    }
}

void jn_cpu_add_normed(const jn_cpu *cpu, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                       jn_norm norm, float factor)
{
    jn_pool_run(cpu->pool, do_token, &(job){cpu, out, x, width, norm, factor}, n_tokens);
}
