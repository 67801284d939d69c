/* A qemu plugin for tools/arm_instructions.py. When the program, which must have one thread, ends,
 * it logs the instructions executed in each block of code, and the block's function. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Debian has no header for these. They are version 1 of the interface, as in qemu 7.2. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
const char *qemu_plugin_insn_symbol(const struct qemu_plugin_insn *instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct qemu_plugin_tb *tb, int operation, void *count,
                                              uint64_t amount);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *user);
void qemu_plugin_outs(const char *text);
enum { INLINE_ADD = 0 };

/* NOLINTBEGIN(misc-use-internal-linkage): qemu looks these up. */
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);
const int qemu_plugin_version = 1;
/* NOLINTEND(misc-use-internal-linkage) */

typedef struct block {
    uint64_t n_executed;
    const char *function;
    struct block *next;
} block;

static block *blocks;

static void add_block(uint64_t id, struct qemu_plugin_tb *tb)
{
    (void)id;
    block *b = malloc(sizeof *b);
    if (!b) {
        abort();
    }
    *b = (block){0, qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(tb, 0)), blocks};
    blocks = b;
    qemu_plugin_register_vcpu_tb_exec_inline(tb, INLINE_ADD, &b->n_executed,
                                             qemu_plugin_tb_n_insns(tb));
}

static void report(uint64_t id, void *user)
{
    (void)id;
    (void)user;
    for (const block *b = blocks; b; b = b->next) {
        char line[256];
        snprintf(line, sizeof line, "%" PRIu64 " %.200s\n", b->n_executed,
                 b->function ? b->function : "libraries");
        qemu_plugin_outs(line);
    }
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    (void)info;
    (void)argc;
    (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(id, add_block);
    qemu_plugin_register_atexit_cb(id, report, NULL);
    return 0;
}
