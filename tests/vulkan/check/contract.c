/* What backends/device.h promises of a device that records its work. */
#include "vulkan/check/check.h"

#include <string.h>

enum { WIDTH = 64 };

static void check_sharing(const subject *s)
{
    enum { SIZE = 70001 };
    for (int round = 0; round < 2; round++) { /* the second may get the first one's memory */
        const jn_pages pages = make_pages(s->device, SIZE);
        uint8_t *bytes = pages.data;
        expect("shared pages are zeroed",
               pages.size_bytes >= SIZE && !bytes[0] && !memcmp(bytes, bytes + 1, SIZE - 1));
        memset(bytes, 1, SIZE);
        release(s);
    }
}

/* Each layer reads the last one's result, and overwrites its input. */
static void run_layers(jn_device *device, const jn_matrix *matrix, jn_norm norm,
                       const jn_rows rows[2], size_t n_layers, jn_tally tallies[2])
{
    begin(device, (jn_demands){.n_tokens = 1, .longest_row = WIDTH});
    for (size_t i = 0; i < n_layers; i++) {
        if (tallies) {
            device->table->mark(device, OWNER, i % 2 ? "probe.odd" : "probe.even", &tallies[i % 2]);
        }
        device->table->project(
            device, (jn_op_input){rows[0], 1, norm, false},
            &(jn_op_product){.weights = matrix, .curve = JN_SIGMOID, .out = rows[1]}, 1);
        device->table->add_normed(device, rows[0], rows[1], 1, WIDTH, norm, 0.99F);
    }
    finish(device);
}

static void check_chain(const subject *s, size_t n_layers)
{
    const jn_device_table *table = s->device->table;
    const jn_matrix matrix = make_matrix(s, JN_F16, WIDTH, WIDTH, 0);
    const jn_norm norm = {make_constant(WIDTH, 1, 0.5F), 0.01F};
    const operand a = make_operand(s, 1, WIDTH, 0, 1);
    const operand b = make_operand(s, 1, WIDTH, 0, 1);
    for (int round = 0; round < 2; round++) {
        jn_tally tallies[2] = {0};
        const uint64_t held = table->scratch_bytes(s->device);
        run_layers(s->plain, &matrix, norm, (jn_rows[]){a.expected, b.expected}, n_layers, NULL);
        run_layers(s->device, &matrix, norm, (jn_rows[]){a.actual, b.actual}, n_layers, tallies);
        expect_close("a chain of operations", PRODUCT, a);
        expect("a token is one submission",
               tallies[0].n_submissions == 1 && !tallies[1].n_submissions);
        expect("each mark is timed",
               tallies[0].seconds > 0 && tallies[1].seconds > 0 && tallies[0].seconds < 60);
        expect("constants are copied once", tallies[0].copied_bytes + tallies[1].copied_bytes ==
                                                (round ? 0 : WIDTH * sizeof(float)));
        expect("a second token takes no memory", !round || table->scratch_bytes(s->device) == held);
    }
    junco_error error;
    uint64_t copied = 0;
    must(table->load(s->device, OWNER, &matrix, &copied, &error), &error);
    expect("loading again copies nothing", copied == 0);
    const uint64_t held = table->scratch_bytes(s->device);
    table->forget(s->device, OWNER);
    expect("forgetting gives memory back", table->scratch_bytes(s->device) < held);
    must(table->load(s->device, OWNER, &matrix, &copied, &error), &error);
    expect("copies are counted", s->device->loads_in_place || copied == WIDTH * matrix.row_bytes);
    release(s);
}

void check_contract(const subject *s)
{
    check_sharing(s);
    if (s->device->table->finish) {
        check_chain(s, 8);
        check_chain(s, 600); /* more marks and dispatches than any model has */
    }
}
