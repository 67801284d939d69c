/* What every Android program and library starts with. Libraries get only the note: the rest of the
 * NDK's crtbegin serves atexit() and destructors, which junco does not have. */
#include <stddef.h>
#include <stdint.h>

/* Tells debuggers and packaging tools that this is for Android, and for which API level. */
__attribute__((used, section(".note.android.ident"), aligned(4))) static const struct {
    uint32_t name_bytes, description_bytes, type;
    char name[8];
    uint32_t api_level;
} NOTE = {8, 4, 1, "Android", __ANDROID_API__};

#if defined(PROGRAM)
/* The loader runs the constructors, so of these bionic reads only the destructors. */
typedef struct function_lists {
    void *early_constructors, *constructors, *destructors;
    size_t counts[3];
} function_lists;

typedef int main_function(int argc, char **argv, char **environment);
main_function main;
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): bionic's name */
_Noreturn void __libc_init(void *stack, void (*unused)(void), main_function *run,
                           const function_lists *lists);

__attribute__((used)) static void enter(void *stack)
{
    static const function_lists none = {0};
    __libc_init(stack, NULL, main, &none);
}

/* The kernel leaves the arguments at the top of the stack. Null frame registers end a backtrace. */
__asm__(".pushsection .text\n"
        ".globl _start\n"
        "_start:\n"
#if defined(__aarch64__)
        "mov x0, sp\n"
        "mov fp, xzr\n"
        "mov lr, xzr\n"
        "b enter\n"
#else
        "mov %rsp, %rdi\n"
        "xor %ebp, %ebp\n"
        "and $-16, %rsp\n"
        "call enter\n"
#endif
        ".popsection");

#if defined(__aarch64__)
/* Bionic keeps 64 bytes of its own before a program's thread-locals, and refuses a program whose
 * thread-locals are aligned to less. */
__attribute__((used, retain)) static _Alignas(64) _Thread_local char aligns_thread_locals;
#endif
#endif
