/* AHardwareBuffers: junco's use of them, and that each rule of the fakes bites. */
#include "backends/vulkan/driver.h"
#include "base/array.h"
#include "platform/hardware_buffer.h"
#include "support/unit.h"
#include "vulkan/shim/native_window.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 65536, READ = USAGE_CPU_READ_OFTEN, WRITE = USAGE_CPU_WRITE_OFTEN };

static AHardwareBuffer *make_blob(uint64_t usage)
{
    AHardwareBuffer *blob = NULL;
    assert_int_equal(AHardwareBuffer_allocate(
                         &(AHardwareBuffer_Desc){SIZE, 1, 1, FORMAT_BLOB, usage, 0, 0, 0}, &blob),
                     0);
    return blob;
}

TEST(pages_are_shared_as_a_zeroed_blob)
{
    jn_pages pages = {0};
    for (size_t size = 5000; size <= 10000; size += 5000) { /* the second replaces the first */
        assert_true(jn_hardware_buffer_share(size, &pages));
        AHardwareBuffer_Desc description;
        AHardwareBuffer_describe(pages.lender->hardware_buffer, &description);
        assert_true(description.width == size && description.usage & USAGE_GPU_DATA_BUFFER);
        uint8_t *bytes = pages.data;
        assert_true(bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
        bytes[size - 1] = 7;
        assert_int_equal(
            ((uint8_t *)fake_hardware_buffer_pages(pages.lender->hardware_buffer))[size - 1], 7);
    }
    assert_false(jn_hardware_buffer_share((size_t)1 << 32, &pages));
    jn_pages_free(&pages);
}

TEST(bad_descriptions_and_locks_are_refused)
{
    static const AHardwareBuffer_Desc bad[] = {
        {0, 1, 1, FORMAT_BLOB, READ, 0, 0, 0},
        {8, 2, 1, FORMAT_BLOB, READ, 0, 0, 0},
        {8, 1, 2, FORMAT_BLOB, READ, 0, 0, 0},
        {8, 1, 1, 0, READ, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, READ, 0, 1, 0},
        {8, 1, 1, FORMAT_BLOB, READ, 0, 0, 1},
        {8, 1, 1, FORMAT_BLOB, USAGE_GPU_SAMPLED_IMAGE, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, USAGE_GPU_FRAMEBUFFER, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, USAGE_GPU_CUBE_MAP, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, USAGE_GPU_MIPMAP_COMPLETE, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, USAGE_VIDEO_ENCODE, 0, 0, 0},
        {8, 1, 1, FORMAT_BLOB, USAGE_PROTECTED_CONTENT | READ, 0, 0, 0},
    };
    AHardwareBuffer *blob = NULL;
    for (size_t i = 0; i < JN_COUNT(bad); i++) {
        assert_int_equal(AHardwareBuffer_allocate(&bad[i], &blob), -EINVAL);
    }
    void *data = NULL;
    blob = make_blob(READ | USAGE_GPU_DATA_BUFFER);
    assert_int_equal(AHardwareBuffer_lock(blob, WRITE, -1, NULL, &data), -EINVAL);
    assert_int_equal(AHardwareBuffer_lock(blob, READ | USAGE_GPU_DATA_BUFFER, -1, NULL, &data),
                     -EINVAL);
    assert_int_equal(AHardwareBuffer_lock(blob, READ, -1, NULL, &data), 0);
    assert_int_equal(AHardwareBuffer_unlock(blob, NULL), 0);
    AHardwareBuffer_release(blob);
}

typedef enum misuse {
    INNOCENT,
    LEAK,
    RELEASE_TWICE,
    RELEASE_LOCKED,
    UNLOCK_TWICE,
    TOUCH_UNLOCKED,
    WRITE_WHEN_READING,
    /* The rest are against Vulkan's extension. */
    INNOCENT_IMPORT,
    NO_FOREIGN_QUEUES,
    NOT_ENABLED,
    NOT_FOR_THE_GPU,
    WRONG_SIZE,
    WRONG_TYPE,
    PLAIN_BUFFER,
    OTHER_BUFFER,
    MEMORY_KEPT,
} misuse;

static void misuse_blob(misuse s)
{
    void *data = NULL;
    AHardwareBuffer *blob = make_blob(READ | WRITE);
    AHardwareBuffer_lock(blob, s == WRITE_WHEN_READING ? READ : READ | WRITE, -1, NULL, &data);
    *(volatile uint8_t *)data = 1;
    for (int i = 0; i < (s == RELEASE_LOCKED ? 0 : s == UNLOCK_TWICE ? 2 : 1); i++) {
        AHardwareBuffer_unlock(blob, NULL);
    }
    if (s == TOUCH_UNLOCKED) {
        *(volatile uint8_t *)data = 2;
    }
    for (int i = 0; i < (s == LEAK ? 0 : s == RELEASE_TWICE ? 2 : 1); i++) {
        AHardwareBuffer_release(blob);
    }
}

static void misuse_import(misuse s)
{
    static jn_vk_driver d;
    setenv("JUNCO_FAKE_VULKAN", s == NOT_ENABLED ? "" : "android", 1);
    assert_ok(jn_vk_driver_open(
        &d, &(jn_device_options){.library_folders = (const char *[]){SHIM}, .n_library_folders = 1},
        &failure));
    if (s == NO_FOREIGN_QUEUES) {
        const char *name = VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME;
        const VkDeviceCreateInfo info = {.enabledExtensionCount = 1,
                                         .ppEnabledExtensionNames = &name};
        d.api.CreateDevice(d.physical, &info, NULL, &d.device);
    }
    const VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID};
    const VkBufferCreateInfo shape = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                      .pNext = s == PLAIN_BUFFER ? NULL : &external,
                                      .size = SIZE,
                                      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VkBuffer buffers[2];
    d.api.CreateBuffer(d.device, &shape, NULL, &buffers[0]);
    d.api.CreateBuffer(d.device, &shape, NULL, &buffers[1]);
    const VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
        .buffer = buffers[s == OTHER_BUFFER]};
    const VkImportAndroidHardwareBufferInfoANDROID import = {
        VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID, &dedicated,
        make_blob(s == NOT_FOR_THE_GPU ? READ : USAGE_GPU_DATA_BUFFER)};
    const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import,
                                       s == WRONG_SIZE ? SIZE / 2 : SIZE, s == WRONG_TYPE};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    d.api.AllocateMemory(d.device, &info, NULL, &memory);
    AHardwareBuffer_release(import.buffer); /* the memory has a reference of its own */
    d.api.BindBufferMemory(d.device, buffers[0], memory, 0);
    d.api.DestroyBuffer(d.device, buffers[0], NULL);
    d.api.DestroyBuffer(d.device, buffers[1], NULL);
    if (s != MEMORY_KEPT) {
        d.api.FreeMemory(d.device, memory, NULL);
        jn_vk_driver_close(&d);
    }
}

/* Commits it in a child, which must end by that signal, or with 0 if that is 0. */
static void assert_ends(misuse s, int by_signal, const char *words)
{
    const int log = memfd_create("log", 0);
    assert_true(log >= 0 && fflush(NULL) == 0);
    const pid_t child = fork();
    if (child == 0 && log >= 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        dup2(log, STDERR_FILENO);
        (s < INNOCENT_IMPORT ? misuse_blob : misuse_import)(s);
        exit(0);
    }
    int status = 0;
    char text[4096] = "";
    assert_true(waitpid(child, &status, 0) == child && pread(log, text, sizeof text - 1, 0) >= 0 &&
                close(log) == 0);
    if (!strstr(text, words) ||
        (by_signal ? !WIFSIGNALED(status) || WTERMSIG(status) != by_signal : status != 0)) {
        fail_msg("case %d ended with status %#x, and said: %s", (int)s, (unsigned)status, text);
    }
}

TEST(what_android_leaves_undefined_ends_the_process)
{
    assert_ends(INNOCENT, 0, "");
    assert_ends(LEAK, SIGABRT, "never released");
    assert_ends(RELEASE_TWICE, SIGABRT, "not a live buffer");
    assert_ends(RELEASE_LOCKED, SIGABRT, "a locked buffer was freed");
    assert_ends(UNLOCK_TWICE, SIGABRT, "not locked was unlocked");
    assert_ends(TOUCH_UNLOCKED, SIGSEGV, "");
    assert_ends(WRITE_WHEN_READING, SIGSEGV, "");
}

TEST(so_does_an_import_against_the_extensions_rules)
{
    assert_ends(INNOCENT_IMPORT, 0, "");
    assert_ends(NO_FOREIGN_QUEUES, SIGABRT, "needs VK_EXT_queue_family_foreign");
    assert_ends(NOT_ENABLED, SIGABRT, "is not enabled");
    assert_ends(NOT_FOR_THE_GPU, SIGABRT, "needs GPU_DATA_BUFFER");
    assert_ends(WRONG_SIZE, SIGABRT, "must have its size");
    assert_ends(WRONG_TYPE, SIGABRT, "must have its type");
    assert_ends(PLAIN_BUFFER, SIGABRT, "made for that handle type");
    assert_ends(OTHER_BUFFER, SIGABRT, "for its own buffer");
    assert_ends(MEMORY_KEPT, SIGABRT, "never released");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_are_shared_as_a_zeroed_blob),
        cmocka_unit_test(bad_descriptions_and_locks_are_refused),
        cmocka_unit_test(what_android_leaves_undefined_ends_the_process),
        cmocka_unit_test(so_does_an_import_against_the_extensions_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
