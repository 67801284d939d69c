/* Scaling is one pass along each axis, with fixed-point weights and bytes between the passes. Both
 * passes blend whole lines of bytes, which compilers vectorise: rows as they lie, and columns after
 * a strip of rows has been turned on its side. Only a few strips are held at a time. */
#include "media/image.h"

#include "base/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TOKEN_SIDE = JN_TOKEN_PATCHES * JN_PATCH_SIDE,
    WEIGHT_BITS = 22, /* after the point */
    STRIP_ROWS = 32,
    COLUMN_BYTES = 3 * STRIP_ROWS,
};

/* The operations keep the reference's order, since a side can land exactly on a whole token. */
jn_picture jn_picture_fit(const jn_picture *picture, size_t max_tokens)
{
    const double width = (double)picture->width;
    const double height = (double)picture->height;
    const double scale = sqrt((double)(max_tokens * TOKEN_SIDE * TOKEN_SIDE) / (width * height));
    size_t n_across = (size_t)(scale * width / TOKEN_SIDE);
    size_t n_down = (size_t)(scale * height / TOKEN_SIDE);
    if (n_down == 0) {
        n_down = 1;
        n_across = jn_min(picture->width / picture->height, max_tokens);
    } else if (n_across == 0) {
        n_across = 1;
        n_down = jn_min(picture->height / picture->width, max_tokens);
    }
    return (jn_picture){.width = n_across * TOKEN_SIDE, .height = n_down * TOKEN_SIDE};
}

/* The lines of the source that one line of the result is made of. */
typedef struct span {
    size_t first;
    size_t n_lines;
    const int32_t *weights; /* [n_lines] */
} span;

typedef struct axis {
    size_t max_lines; /* of any span */
    size_t n_spans;   /* one for each line of the result */
    span *spans;
    int32_t *weights; /* [spans, max_lines] */
} axis;

/* Keys's cubic with a = -1/2. */
static double cubic(double distance)
{
    const double d = fabs(distance);
    return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : d < 2 ? -0.5 * (((d - 5) * d + 8) * d - 4) : 0;
}

static bool plan_axis(axis *plan, size_t n_out, size_t n_in)
{
    const double step = (double)n_in / (double)n_out;
    const double stretch = fmax(step, 1); /* a wider filter keeps a smaller picture from aliasing */
    const double slope = 1 / stretch;
    plan->max_lines = jn_min((size_t)(4 * stretch) + 2, n_in);
    plan->n_spans = n_out;
    plan->spans = calloc(n_out, sizeof *plan->spans);
    plan->weights = calloc(n_out, plan->max_lines * sizeof *plan->weights);
    if (!plan->spans || !plan->weights) {
        return false;
    }
    for (size_t i = 0; i < n_out; i++) {
        const double centre = ((double)i + 0.5) * step;
        const size_t first = (size_t)fmax(centre - 2 * stretch + 0.5, 0);
        const size_t end = (size_t)fmin(centre + 2 * stretch + 0.5, (double)n_in);
        double total = 0;
        for (size_t line = first; line < end; line++) {
            total += cubic(((double)line - centre + 0.5) * slope);
        }
        int32_t *weights = plan->weights + i * plan->max_lines;
        for (size_t line = first; line < end; line++) {
            const double share = cubic(((double)line - centre + 0.5) * slope) / total;
            weights[line - first] = (int32_t)lround(share * (1 << WEIGHT_BITS));
        }
        plan->spans[i] = (span){first, end - first, weights};
    }
    return true;
}

static inline void blend_block(uint8_t *restrict out, const uint8_t *lines, size_t stride_bytes,
                               const span *from, size_t n_bytes)
{
    int32_t sums[COLUMN_BYTES];
    for (size_t i = 0; i < n_bytes; i++) {
        sums[i] = 1 << (WEIGHT_BITS - 1);
    }
    for (size_t line = 0; line < from->n_lines; line++) {
        const int32_t weight = from->weights[line];
        for (size_t i = 0; i < n_bytes; i++) {
            sums[i] += weight * lines[line * stride_bytes + i];
        }
    }
    for (size_t i = 0; i < n_bytes; i++) {
        const int16_t value = (int16_t)(sums[i] >> WEIGHT_BITS);
        out[i] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
    }
}

/* The weighted sum of the span's lines, which follow one another from `lines`. */
static void blend(uint8_t *out, const uint8_t *lines, size_t line_bytes, const span *from)
{
    size_t at = 0;
    for (; at + COLUMN_BYTES <= line_bytes; at += COLUMN_BYTES) {
        blend_block(out + at, lines + at, line_bytes, from, COLUMN_BYTES);
    }
    if (at < line_bytes) {
        blend_block(out + at, lines + at, line_bytes, from, line_bytes - at);
    }
}

typedef struct scaler {
    const jn_picture *out;
    const jn_picture *in;
    axis across;
    axis down;
    uint8_t *columns; /* [in->width, STRIP_ROWS, 3] */
    uint8_t *rows;    /* what the first pass has made and the second has yet to read */
} scaler;

/* Takes at most STRIP_ROWS rows from the source's width to the result's. */
static void scale_strip(const scaler *s, uint8_t *out, const uint8_t *rows, size_t n_rows)
{
    const size_t in_width = s->in->width;
    const size_t out_width = s->out->width;
    uint8_t *columns = s->columns;
    for (size_t x = 0; x < in_width; x++) {
        for (size_t y = 0; y < n_rows; y++) {
            memcpy(columns + 3 * (x * n_rows + y), rows + 3 * (y * in_width + x), 3);
        }
    }
    for (size_t x = 0; x < out_width; x++) {
        const span *from = &s->across.spans[x];
        uint8_t column[COLUMN_BYTES];
        blend(column, columns + 3 * n_rows * from->first, 3 * n_rows, from);
        for (size_t y = 0; y < n_rows; y++) {
            memcpy(out + 3 * (y * out_width + x), column + 3 * y, 3);
        }
    }
}

static bool scale_width_first(scaler *s)
{
    const size_t row_bytes = 3 * s->out->width;
    const size_t capacity = 2 * (s->down.max_lines + STRIP_ROWS);
    s->rows = calloc(capacity, row_bytes);
    size_t first = 0; /* s->rows holds the source's rows from `first` to `end` */
    size_t end = 0;
    for (size_t y = 0; s->rows && y < s->down.n_spans; y++) {
        const span *from = &s->down.spans[y];
        while (end < from->first + from->n_lines) {
            if (end - first + STRIP_ROWS > capacity) {
                memmove(s->rows, s->rows + (from->first - first) * row_bytes,
                        (end - from->first) * row_bytes);
                first = from->first;
            }
            const size_t n_rows = jn_min(STRIP_ROWS, s->in->height - end);
            scale_strip(s, s->rows + (end - first) * row_bytes, s->in->rgb + 3 * end * s->in->width,
                        n_rows);
            end += n_rows;
        }
        blend(s->out->rgb + y * row_bytes, s->rows + (from->first - first) * row_bytes, row_bytes,
              from);
    }
    return s->rows != NULL;
}

static bool scale_height_first(scaler *s)
{
    const size_t row_bytes = 3 * s->in->width;
    s->rows = calloc(STRIP_ROWS, row_bytes);
    for (size_t top = 0; s->rows && top < s->out->height; top += STRIP_ROWS) {
        const size_t n_rows = jn_min(STRIP_ROWS, s->out->height - top);
        for (size_t y = 0; y < n_rows; y++) {
            const span *from = &s->down.spans[top + y];
            blend(s->rows + y * row_bytes, s->in->rgb + from->first * row_bytes, row_bytes, from);
        }
        scale_strip(s, s->out->rgb + 3 * top * s->out->width, s->rows, n_rows);
    }
    return s->rows != NULL;
}

bool jn_picture_resize(const jn_picture *out, const jn_picture *picture)
{
    if (out->width == picture->width && out->height == picture->height) {
        memcpy(out->rgb, picture->rgb, 3 * out->width * out->height);
        return true;
    }
    /* The order of the passes shows in the rounding. Pillow 13 begins with the height if that loses
     * more than twice as many pixels as the width. */
    const bool is_height_first =
        picture->height > out->height &&
        picture->height - out->height + 2 * out->width > 2 * picture->width;
    scaler s = {.out = out, .in = picture, .columns = calloc(picture->width, COLUMN_BYTES)};
    const bool is_done = s.columns && plan_axis(&s.across, out->width, picture->width) &&
                         plan_axis(&s.down, out->height, picture->height) &&
                         (is_height_first ? scale_height_first(&s) : scale_width_first(&s));
    free(s.across.spans);
    free(s.across.weights);
    free(s.down.spans);
    free(s.down.weights);
    free(s.columns);
    free(s.rows);
    return is_done;
}

void jn_picture_patch(float out[JN_PATCH_VALUES], const jn_picture *picture, size_t index)
{
    const size_t n_across = picture->width / JN_PATCH_SIDE;
    const size_t top = index / n_across * JN_PATCH_SIDE;
    const size_t left = index % n_across * JN_PATCH_SIDE;
    for (size_t channel = 0; channel < 3; channel++) {
        for (size_t y = 0; y < JN_PATCH_SIDE; y++) {
            const uint8_t *row = picture->rgb + 3 * ((top + y) * picture->width + left) + channel;
            for (size_t x = 0; x < JN_PATCH_SIDE; x++) {
                *out++ = 2 * ((float)row[3 * x] / 255 - 0.5F);
            }
        }
    }
}
