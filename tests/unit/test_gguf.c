/* The container: what it reads, and each way in which a file can be wrong. */
#include "support/unit.h"

#include "support/gguf_writer.h"

#include <stdio.h>
#include <unistd.h>

#define BYTES(literal) (literal), sizeof(literal) - 1
#define HUGE_COUNT "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"

static const float NUMBERS[8] = {1, 2, 3, 4, 5, 6, 7, 8};

static gguf_writer sound_file(void)
{
    gguf_writer writer = {0};
    gguf_put_string(&writer, "name", "junco");
    gguf_put_int(&writer, "count", JN_GGUF_I16, -7);
    gguf_put_strings(&writer, "words", (const char *[]){"a", "", "bc"}, 3);
    gguf_put_tensor(&writer, "first", JN_Q4_0, 1, (size_t[]){64}, NULL);
    gguf_put_tensor(&writer, "second", JN_F32, 2, (size_t[]){4, 2}, NULL);
    memcpy(writer.data.items + writer.data.count - sizeof NUMBERS, NUMBERS, sizeof NUMBERS);
    gguf_writer_finish(&writer);
    return writer;
}

static junco_status try_bytes(const void *data, size_t size)
{
    void *exact = memcpy(allocated(size + !size, 1), data, size); /* so that ASan sees an overrun */
    jn_gguf *gguf = NULL;
    const junco_status status = jn_gguf_open_memory(&gguf, exact, size, &failure);
    assert_true((status == JUNCO_OK) == (gguf != NULL));
    jn_gguf_close(gguf);
    free(exact);
    return status;
}

static junco_status try_file(gguf_writer *writer)
{
    gguf_writer_finish(writer);
    const junco_status status = try_bytes(writer->file.items, writer->file.count);
    gguf_writer_free(writer);
    return status;
}

static junco_status try_patch(size_t at, const char *bytes, size_t size)
{
    gguf_writer writer = sound_file();
    memcpy(writer.file.items + at, bytes, size);
    const junco_status status = try_bytes(writer.file.items, writer.file.count);
    gguf_writer_free(&writer);
    return status;
}

static junco_status try_value(const char *key, uint32_t kind, const char *bytes, size_t size)
{
    gguf_writer writer = sound_file();
    gguf_put_raw(&writer, jn_str_from(key), kind, bytes, size);
    return try_file(&writer);
}

static junco_status try_tensor(const char *name, uint32_t type, uint32_t n_dims,
                               const uint64_t *dims, uint64_t offset)
{
    gguf_writer writer = sound_file();
    gguf_put_tensor_entry(&writer, name, type, n_dims, dims, offset);
    return try_file(&writer);
}

static void check_contents(const jn_gguf *gguf)
{
    int64_t count = 0;
    assert_ok(jn_gguf_get_int(gguf, "count", JN_REQUIRED, -7, 0, &count, &failure));
    assert_int_equal(count, -7);
    assert_refused(jn_gguf_get_int(gguf, "count", JN_REQUIRED, 0, 9, &count, &failure),
                   JUNCO_ERR_FORMAT, "from 0 to 9");
    assert_refused(jn_gguf_get_int(gguf, "name", JN_OPTIONAL, 0, 9, &count, &failure),
                   JUNCO_ERR_FORMAT, "an integer");
    assert_refused(jn_gguf_get_int(gguf, "size", JN_REQUIRED, 0, 9, &count, &failure),
                   JUNCO_ERR_FORMAT, "lacks the key");
    const jn_gguf_tensor *tensor = jn_gguf_find_tensor(gguf, "second");
    float row[4];
    assert_memory_equal(tensor->data, NUMBERS, sizeof NUMBERS);
    assert_ok(jn_gguf_read(gguf, tensor, sizeof row, sizeof row, row, &failure));
    assert_memory_equal(row, NUMBERS + 4, sizeof row);
    assert_refused(jn_gguf_read(gguf, tensor, 20, sizeof row, row, &failure), JUNCO_ERR_ARGUMENT,
                   "cannot read");
}

TEST(memory_is_read_where_it_lies)
{
    gguf_writer writer = sound_file();
    jn_gguf *gguf = gguf_writer_open(&writer);
    check_contents(gguf);
    assert_ptr_equal(jn_gguf_find_tensor(gguf, "second")->data,
                     writer.file.items + writer.file.count - sizeof NUMBERS);
    jn_gguf_close(gguf);
    gguf_writer_free(&writer);
}

TEST(an_integer_past_63_bits_reads_as_a_float)
{
    gguf_writer writer = {0};
    gguf_put_raw(&writer, jn_str_from("hash"), JN_GGUF_U64, BYTES(HUGE_COUNT));
    jn_gguf *gguf = gguf_writer_open(&writer);
    double value = 0;
    assert_true(jn_gguf_float_at(jn_gguf_find_value(gguf, "hash"), 0, &value));
    assert_true(value == 0x1p64);
    jn_gguf_close(gguf);
    gguf_writer_free(&writer);
}

static junco_status try_inside_file(long offset, uint64_t extra_length)
{
    gguf_writer writer = sound_file();
    FILE *file = tmpfile();
    if (!file || fseek(file, offset, SEEK_SET) != 0) {
        abort();
    }
    assert_int_equal(fwrite(writer.file.items, writer.file.count, 1, file), 1);
    assert_true(fputs("more of the archive", file) >= 0 && fflush(file) == 0);
    jn_gguf *gguf = NULL;
    const junco_status status = jn_gguf_open_fd(&gguf, fileno(file), (uint64_t)offset,
                                                writer.file.count + extra_length, &failure);
    assert_int_equal(fclose(file), 0);
    if (status == JUNCO_OK) {
        check_contents(gguf);
    }
    jn_gguf_close(gguf);
    gguf_writer_free(&writer);
    return status;
}

TEST(a_descriptor_may_hold_the_model_at_any_aligned_offset)
{
    assert_ok(try_inside_file(0, 0));
    assert_ok(try_inside_file(70004, 0));
    assert_ok(try_inside_file((5L << 30) + 12, 0)); /* past 4 GiB, in a sparse file */
    assert_refused(try_inside_file(70001, 0), JUNCO_ERR_ARGUMENT, "zipalign");
    assert_refused(try_inside_file(64, 1000), JUNCO_ERR_ARGUMENT, "too few");
    int ends[2];
    jn_gguf *gguf = NULL;
    assert_int_equal(pipe(ends), 0);
    assert_refused(jn_gguf_open_fd(&gguf, ends[0], 0, 0, &failure), JUNCO_ERR_IO,
                   "cannot be mapped");
    close(ends[0]);
    close(ends[1]);
    assert_refused(jn_gguf_open_fd(&gguf, -1, 0, 0, &failure), JUNCO_ERR_IO, "not open");
}

TEST(a_file_cut_off_anywhere_is_refused)
{
    gguf_writer writer = sound_file();
    assert_ok(try_bytes(writer.file.items, writer.file.count));
    for (size_t size = 4; size < writer.file.count; size++) {
        assert_refused(try_bytes(writer.file.items, size), JUNCO_ERR_FORMAT, "cut off");
    }
    gguf_writer_free(&writer);
}

TEST(a_file_cut_off_anywhere_tells_that_more_is_to_come)
{
    gguf_writer writer = sound_file();
    const size_t whole = writer.file.count;
    char path[] = "whole-XXXXXX";
    const int fd = mkstemp(path);
    assert_true(fd >= 0);
    uint64_t told = 0;
    for (size_t size = 0; size < whole; size++) {
        assert_ok(junco_file_whole_size(path, &told, &failure));
        assert_true(told > size && told <= whole);
        assert_int_equal(write(fd, writer.file.items + size, 1), 1);
    }
    assert_int_equal(told, whole); /* once the header was there */
    assert_ok(junco_file_whole_size(path, &told, &failure));
    assert_int_equal(told, whole);
    assert_int_equal(pwrite(fd, "<htm", 4, 0), 4);
    assert_refused(junco_file_whole_size(path, &told, &failure), JUNCO_ERR_FORMAT, path);
    assert_true(close(fd) == 0 && unlink(path) == 0);
    assert_refused(junco_file_whole_size(path, &told, &failure), JUNCO_ERR_IO, "no such file");
    gguf_writer_free(&writer);
}

TEST(a_wrong_header_is_named)
{
    assert_ok(try_patch(4, BYTES("\2")));
    assert_refused(try_patch(4, BYTES("\0")), JUNCO_ERR_FORMAT, "version is 0");
    assert_refused(try_patch(4, BYTES("\1")), JUNCO_ERR_UNSUPPORTED, "newer file");
    assert_refused(try_patch(4, BYTES("\4")), JUNCO_ERR_UNSUPPORTED, "update junco");
    assert_refused(try_patch(4, BYTES("\0\0\0\3")), JUNCO_ERR_UNSUPPORTED, "big-endian");
    assert_refused(try_patch(8, BYTES(HUGE_COUNT)), JUNCO_ERR_FORMAT, "tensors");
    assert_refused(try_patch(16, BYTES(HUGE_COUNT)), JUNCO_ERR_FORMAT, "keys");
    assert_refused(try_patch(24, BYTES(HUGE_COUNT)), JUNCO_ERR_FORMAT, "impossible length");
    assert_refused(try_bytes(BYTES("")), JUNCO_ERR_FORMAT, "empty");
    assert_refused(try_bytes(BYTES("version https://git-lfs.github.com/spec/v1\n")),
                   JUNCO_ERR_FORMAT, "Git LFS");
    assert_refused(try_bytes(BYTES("<!DOCTYPE html><html></html>")), JUNCO_ERR_FORMAT, "HTML");
    assert_refused(try_bytes(BYTES("\x08\0\0\0\0\0\0\0{\"a\":{}}")), JUNCO_ERR_FORMAT,
                   "safetensors");
}

TEST(wrong_values_are_refused)
{
    assert_ok(try_value("new", JN_GGUF_U8, BYTES("\1")));
    assert_refused(try_value("", JN_GGUF_U8, BYTES("\1")), JUNCO_ERR_FORMAT, "empty name");
    assert_refused(try_value("name", JN_GGUF_U8, BYTES("\1")), JUNCO_ERR_FORMAT, "twice");
    assert_refused(try_value("a\n\xFF", 13, BYTES("\1")), JUNCO_ERR_FORMAT,
                   "'a\\x0A\\xFF' has the unknown value type");
    assert_refused(try_value("a", JN_GGUF_STRING, BYTES(HUGE_COUNT)), JUNCO_ERR_FORMAT,
                   "impossible length");
    assert_refused(try_value("a", JN_GGUF_ARRAY, BYTES("\x0A\0\0\0\0\0\0\0\0\0\0\x20")),
                   JUNCO_ERR_FORMAT, "impossible length");
    assert_refused(try_value("a", JN_GGUF_ARRAY, BYTES("\x63\0\0\0\0\0\0\0\0\0\0\0")),
                   JUNCO_ERR_FORMAT, "unknown value type");
    assert_refused(try_value("a", JN_GGUF_ARRAY, BYTES("\x09\0\0\0\0\0\0\0\0\0\0\0")),
                   JUNCO_ERR_UNSUPPORTED, "nested");
    assert_refused(try_value("general.alignment", JN_GGUF_U32, BYTES("\0\0\0\0")), JUNCO_ERR_FORMAT,
                   "power of two");
    assert_refused(try_value("general.alignment", JN_GGUF_U32, BYTES("\x18\0\0\0")),
                   JUNCO_ERR_FORMAT, "power of two");
    assert_refused(try_value("general.alignment", JN_GGUF_F32, BYTES("\x20\0\0\0")),
                   JUNCO_ERR_FORMAT, "32-bit unsigned");
}

TEST(wrong_tensors_are_refused)
{
    const uint64_t large = UINT64_C(1) << 31;
    assert_refused(try_tensor("t", JN_F32, 5, (uint64_t[]){1, 1, 1, 1, 1}, 96), JUNCO_ERR_FORMAT,
                   "4 is the most");
    assert_refused(try_tensor("t", JN_F32, 2, (uint64_t[]){4, 0}, 96), JUNCO_ERR_FORMAT,
                   "dimension of 0");
    assert_refused(try_tensor("t", JN_F32, 1, (uint64_t[]){UINT64_MAX}, 96), JUNCO_ERR_FORMAT,
                   "dimension of");
    assert_refused(try_tensor("t", JN_F32, 3, (uint64_t[]){large, large, large}, 96),
                   JUNCO_ERR_FORMAT, "overflows");
    assert_refused(try_tensor("t", JN_F32, 2, (uint64_t[]){large, large}, 96), JUNCO_ERR_FORMAT,
                   "overflows");
    assert_refused(try_tensor("t", JN_Q4_K, 1, (uint64_t[]){32}, 96), JUNCO_ERR_FORMAT,
                   "whole Q4_K blocks");
    assert_refused(try_tensor("t", 4, 1, (uint64_t[]){32}, 96), JUNCO_ERR_UNSUPPORTED,
                   "retired type 4");
    assert_refused(try_tensor("t", UINT32_MAX, 1, (uint64_t[]){32}, 96), JUNCO_ERR_UNSUPPORTED,
                   "retired type");
    assert_refused(try_tensor("t", JN_F32, 1, (uint64_t[]){1}, 40), JUNCO_ERR_FORMAT, "misaligned");
    assert_refused(try_tensor("t", JN_F32, 1, (uint64_t[]){8}, UINT64_MAX - 31), JUNCO_ERR_FORMAT,
                   "impossible");
    assert_refused(try_tensor("t", JN_F32, 1, (uint64_t[]){1}, 32), JUNCO_ERR_FORMAT, "overlap");
    assert_refused(try_tensor("t", JN_F32, 1, (uint64_t[]){1}, 96), JUNCO_ERR_FORMAT, "cut off");
    gguf_writer writer = sound_file();
    gguf_put_tensor(&writer, "first", JN_F32, 1, (size_t[]){1}, NULL);
    assert_refused(try_file(&writer), JUNCO_ERR_FORMAT, "twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_read_where_it_lies),
        cmocka_unit_test(an_integer_past_63_bits_reads_as_a_float),
        cmocka_unit_test(a_descriptor_may_hold_the_model_at_any_aligned_offset),
        cmocka_unit_test(a_file_cut_off_anywhere_is_refused),
        cmocka_unit_test(a_file_cut_off_anywhere_tells_that_more_is_to_come),
        cmocka_unit_test(a_wrong_header_is_named),
        cmocka_unit_test(wrong_values_are_refused),
        cmocka_unit_test(wrong_tensors_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
