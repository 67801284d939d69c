/* Where things are in one layer's part of a segment, which backends/cpu/kv.h lays out. It is lines
 * of 32 values. In the 8-bit cache each 32 lines are a square: 16 words of scales, then codes. */
layout(constant_id = 0) const uint KV_BYTES = 2; /* of a value */

const uint SQUARE_WORDS = 272;

uint key_lines()
{
    return KV_BYTES == 1 ? round_up(head_size, 32) : head_size;
}

uint first_line(uint kv_head)
{
    return kv_head * 8 * (key_lines() + round_up(head_size, 32));
}

/* Its column is slot % 32. */
uint key_line(uint kv_head, uint slot, uint dimension)
{
    return first_line(kv_head) + slot / 32 * key_lines() + dimension;
}

/* Its column is dimension % 32. */
uint value_line(uint kv_head, uint slot, uint dimension)
{
    return first_line(kv_head) + 8 * (key_lines() + dimension / 32 * 32) + slot;
}

uint word_of(uint line, uint column)
{
    return (KV_BYTES == 1 ? (line / 32 + 1) * 16 : 0) + (line * 32 + column) * KV_BYTES / 4;
}

uint scale_word_of(uint line, uint slot)
{
    return line / 32 * SQUARE_WORDS + slot % 32 / 2;
}
