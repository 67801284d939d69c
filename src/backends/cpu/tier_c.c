/* The plain C kernels: what any CPU can run, and what the other tiers are checked against. */
#include "backends/cpu/kernels.h"

#include "base/sizes.h"
#include "formats/blocks.h"

#include <math.h>
#include <string.h>

/* Rounds `n` values to codes with the largest at 127, and returns their scale. */
static float quantize_run(int8_t *codes, const float *x, size_t n)
{
    float largest = 0;
    for (size_t i = 0; i < n; i++) {
        largest = fabsf(x[i]) > largest || isnan(x[i]) ? fabsf(x[i]) : largest;
    }
    const bool usable = largest > 0x1p-100F && isfinite(largest);
    for (size_t i = 0; i < n; i++) {
        codes[i] = (int8_t)(usable ? lrintf(x[i] * (127.0F / largest)) : 0);
    }
    return largest / 127.0F;
}

static int32_t sum_codes(const int8_t *codes, size_t n)
{
    int32_t sum = 0;
    for (size_t i = 0; i < n; i++) {
        sum += codes[i];
    }
    return sum;
}

static void quantize(jn_codes *out, size_t stride, const float *x, size_t n, jn_input_form form)
{
    for (size_t done = 0; done < n; done += JN_SLAB, out += stride) {
        float slab[JN_SLAB] = {0};
        memcpy(slab, x + done, jn_min(JN_SLAB, n - done) * sizeof *x);
        if (form == JN_INPUT_NARROW) {
            for (size_t g = 0; g < 8; g++) {
                out->narrow.scales[g] =
                    jn_narrow_scale(quantize_run(out->codes + 32 * g, slab + 32 * g, 32));
                out->narrow.sums[g] = sum_codes(out->codes + 32 * g, 32);
            }
            continue;
        }
        out->wide.scale = quantize_run(out->codes, slab, JN_SLAB);
        for (size_t g = 0; g < 16; g++) {
            out->wide.sums16[g] = (int16_t)sum_codes(out->codes + 16 * g, 16);
            out->wide.sums32[g / 2] = (int16_t)sum_codes(out->codes + g / 2 * 32, 32);
        }
    }
}

/* The one float step that every tier takes for each block. */
static float add_block(float total, const jn_block *block, size_t n, const int8_t *x, float scale)
{
    int32_t sum = 0;
    int32_t min_sum = 0;
    for (size_t g = 0; g < n / 16; g++) {
        int32_t part = 0;
        for (size_t i = 16 * g; i < 16 * g + 16; i++) {
            part += block->codes[i] * x[i];
        }
        sum += block->scales[g] * part;
        min_sum += block->mins[g] ? block->mins[g] * sum_codes(x + 16 * g, 16) : 0;
    }
    return fmaf(scale, fmaf(block->d, (float)sum, block->m * (float)min_sum), total);
}

static void quantized_product(const jn_product *p, jn_type type)
{
    const jn_type_info *info = jn_type_find(type);
    const size_t n = info->block_values;
    memset(p->out, 0, p->n_tokens * JN_PANEL_ROWS * sizeof *p->out);
    for (size_t row = 0; row < p->n_rows; row++) {
        const uint8_t *bytes = p->weights + row * p->row_bytes;
        for (size_t column = 0; column < p->n_columns; column += n, bytes += info->block_bytes) {
            jn_block block;
            jn_block_unpack(&block, type, bytes);
            const size_t at = column % JN_SLAB;
            const jn_codes *x = p->codes + column / JN_SLAB * p->input_stride;
            for (size_t t = 0; t < p->n_tokens; t++) {
                float *out = &p->out[t * JN_PANEL_ROWS + row];
                const float scale = n == JN_SLAB ? x[t].wide.scale : x[t].narrow.scales[at / 32];
                *out = add_block(*out, &block, n, x[t].codes + at, scale);
            }
        }
    }
}

static void float_product(const jn_product *p, jn_type type)
{
    const size_t value_bytes = jn_type_find(type)->block_bytes;
    memset(p->out, 0, p->n_tokens * JN_PANEL_ROWS * sizeof *p->out);
    for (size_t row = 0; row < p->n_rows; row++) {
        for (size_t column = 0; column < p->n_columns; column += JN_SLAB) {
            float weights[JN_SLAB];
            const size_t n = jn_min(JN_SLAB, p->n_columns - column);
            jn_dequantize(weights, type, p->weights + row * p->row_bytes + column * value_bytes, n);
            for (size_t t = 0; t < p->n_tokens; t++) {
                const float *x = p->floats + t * p->input_stride + column;
                float sum = 0;
                for (size_t i = 0; i < n; i++) {
                    sum += weights[i] * x[i];
                }
                p->out[t * JN_PANEL_ROWS + row] += sum;
            }
        }
    }
}

static float dot(const float *a, const float *b, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++) {
        sum += (double)a[i] * b[i];
    }
    return (float)sum;
}

static void scale(float *out, const float *x, float factor, const float *weights, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = x[i] * factor * (weights ? weights[i] : 1.0F);
    }
}

static void blend(float *out, float keep, const float *x, float factor, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = out[i] * keep + x[i] * factor;
    }
}

static void add_products(float *out, const float *a, const float *b, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] += a[i] * b[i];
    }
}

static float follow(jn_curve curve, double x)
{
    switch (curve) {
    case JN_SIGMOID:
        return (float)(1 / (1 + exp(-x)));
    case JN_SILU:
        return (float)(x / (1 + exp(-x)));
    case JN_GELU:
        return (float)(x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2);
    default:
        return (float)x;
    }
}

static void activate(float *out, jn_curve curve, const float *gate, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = follow(curve, gate[i]) * (x ? x[i] : 1.0F);
    }
}

static void clamp(float *out, const float *x, jn_range range, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = x[i] < range.low ? range.low : (x[i] > range.high ? range.high : x[i]);
    }
}

static void soft_cap(float *x, float cap, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        x[i] = cap * tanhf(x[i] / cap);
    }
}

static void convolve(float *out, const float *const rows[JN_CONVOLUTION_TAPS], const float *taps,
                     size_t tap_stride, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        float sum = 0;
        for (size_t j = 0; j < JN_CONVOLUTION_TAPS; j++) {
            sum += rows[j][i] * taps[j * tap_stride + i];
        }
        out[i] = sum / (1.0F + expf(-sum));
    }
}

static void delta(const jn_delta_strip *s)
{
    for (size_t t = 0; t < s->n_tokens; t++) {
        const size_t at = t * s->size;
        float change[JN_STRIP] = {0};
        float out[JN_STRIP] = {0};
        for (size_t i = 0; i < s->size; i++) {
            for (size_t c = 0; c < JN_STRIP; c++) {
                s->state[i * JN_STRIP + c] *= s->decay[t];
                change[c] += s->k[at + i] * s->state[i * JN_STRIP + c];
            }
        }
        for (size_t c = 0; c < JN_STRIP; c++) {
            change[c] = s->beta[t] * (s->v[at + c] - change[c]);
        }
        for (size_t i = 0; i < s->size; i++) {
            for (size_t c = 0; c < JN_STRIP; c++) {
                s->state[i * JN_STRIP + c] += s->k[at + i] * change[c];
                out[c] += s->q[at + i] * s->state[i * JN_STRIP + c];
            }
        }
        memcpy(s->out + at, out, sizeof out);
    }
}

static void to_half(uint16_t *out, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = jn_float_to_half(x[i]);
    }
}

static void strip_product(const jn_strip_product *p, jn_type type)
{
    const size_t line_bytes = (size_t)JN_STRIP * jn_type_find(type)->block_bytes;
    for (size_t row = 0; row < p->n_rows; row++) {
        memset(p->out + row * p->out_stride, 0, JN_STRIP * sizeof *p->out);
    }
    for (size_t i = 0; i < p->depth; i++) {
        float line[JN_STRIP];
        jn_dequantize(line, type, (const uint8_t *)p->strip + i * line_bytes, JN_STRIP);
        for (size_t row = 0; row < p->n_rows; row++) {
            blend(p->out + row * p->out_stride, 1, line, p->a[row * p->a_stride + i], JN_STRIP);
        }
    }
}

static void strip_product_f16(const jn_strip_product *product)
{
    strip_product(product, JN_F16);
}

static void strip_product_f32(const jn_strip_product *product)
{
    strip_product(product, JN_F32);
}

static void square_product(const jn_strip_product *p, bool of_keys)
{
    for (size_t row = 0; row < p->n_rows; row++) {
        memset(p->out + row * p->out_stride, 0, JN_STRIP * sizeof *p->out);
    }
    for (size_t i = 0; i < p->depth; i++) {
        const jn_square *square = (const jn_square *)p->strip + i / JN_STRIP;
        float line[JN_STRIP];
        for (size_t c = 0; c < JN_STRIP; c++) {
            line[c] = (float)square->codes[i % JN_STRIP][c] *
                      jn_half_to_float(square->scales[of_keys ? c : i % JN_STRIP]);
        }
        for (size_t row = 0; row < p->n_rows; row++) {
            const float factor = p->a[row * p->a_stride + i];
            if (of_keys || factor != 0) {
                blend(p->out + row * p->out_stride, 1, line, factor, JN_STRIP);
            }
        }
    }
}

static void key_product_q8(const jn_strip_product *product)
{
    square_product(product, true);
}

static void value_product_q8(const jn_strip_product *product)
{
    square_product(product, false);
}

static float exponentiate(float *scores, size_t n_visible, size_t n, float *largest)
{
    *largest = -INFINITY;
    for (size_t i = 0; i < n_visible; i++) {
        *largest = scores[i] > *largest ? scores[i] : *largest;
    }
    float sum = 0;
    for (size_t i = 0; i < n; i++) {
        scores[i] = i < n_visible ? expf(scores[i] - *largest) : 0;
        sum += scores[i];
    }
    return sum;
}

static uint64_t multiply_flat_out(size_t n_rounds)
{
    int8_t a[JN_SLAB] = {0};
    int8_t b[JN_SLAB] = {0};
    int32_t sum = 0;
    for (size_t round = 0; round < n_rounds; round++) {
        __asm__ volatile("" : "+m"(a), "+m"(b), "+r"(sum)); /* hides their values */
        for (size_t i = 0; i < JN_SLAB; i++) {
            sum += a[i] * b[i];
        }
    }
    return (uint64_t)n_rounds * JN_SLAB;
}

static uint32_t read_flat_out(const uint8_t *data, size_t size)
{
    uint32_t all = 0;
    for (size_t at = 0; at < size; at += sizeof all) {
        uint32_t word = 0;
        memcpy(&word, data + at, sizeof word);
        all |= word;
    }
    return all;
}

#define DEFINE_PRODUCT(type, body)                                                                 \
    static void product_##type(const jn_product *product)                                          \
    {                                                                                              \
        body(product, JN_##type);                                                                  \
    }
#define DEFINE_QUANTIZED(type) DEFINE_PRODUCT(type, quantized_product)
#define DEFINE_FLOAT(type) DEFINE_PRODUCT(type, float_product)
#define ENTRY(type) [JN_##type] = product_##type,

JN_QUANTIZED_TYPES(DEFINE_QUANTIZED)
JN_FLOAT_TYPES(DEFINE_FLOAT)

const jn_kernels jn_kernels_c = {
    .name = "c",
    .quantize = quantize,
    .direct = {JN_QUANTIZED_TYPES(ENTRY) JN_FLOAT_TYPES(ENTRY)},
    .tiled = {JN_QUANTIZED_TYPES(ENTRY) JN_FLOAT_TYPES(ENTRY)},
    .dot = dot,
    .scale = scale,
    .blend = blend,
    .add_products = add_products,
    .activate = activate,
    .clamp = clamp,
    .soft_cap = soft_cap,
    .convolve = convolve,
    .delta = delta,
    .to_half = to_half,
    .strip_product_f16 = strip_product_f16,
    .strip_product_f32 = strip_product_f32,
    .key_product_q8 = key_product_q8,
    .value_product_q8 = value_product_q8,
    .exponentiate = exponentiate,
    .multiply_flat_out = multiply_flat_out,
    .read_flat_out = read_flat_out,
};
