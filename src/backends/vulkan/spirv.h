/* The shaders, which cmake/vulkan.cmake compiles and defines. */
#ifndef JN_BACKENDS_VULKAN_SPIRV_H
#define JN_BACKENDS_VULKAN_SPIRV_H

#include <stddef.h>
#include <stdint.h>

/* Each one's file, its name here, its bindings, and how many of those, the first, it writes. */
#define JN_SHADERS(X)                                                                              \
    X(prepare, PREPARE, 3, 1)                                                                      \
    X(direct, DIRECT, 5, 1)                                                                        \
    X(tiled, TILED, 5, 1)                                                                          \
    X(add_normed, ADD_NORMED, 3, 1)                                                                \
    X(look_up, LOOK_UP, 2, 1)                                                                      \
    X(queries, QUERIES, 4, 1)                                                                      \
    X(store, STORE, 6, 1)                                                                          \
    X(attend, ATTEND, 3, 1)                                                                        \
    X(merge, MERGE, 3, 1)                                                                          \
    X(convolve, CONVOLVE, 8, 2)                                                                    \
    X(delta, DELTA, 3, 2)                                                                          \
    X(gate, GATE, 4, 1)

typedef struct jn_spirv {
    const uint32_t *words;
    size_t size_bytes;
} jn_spirv;

#define JN_DECLARE_SPIRV(file, name, n_bindings, n_written) extern const jn_spirv jn_spirv_##file;
JN_SHADERS(JN_DECLARE_SPIRV)

#define JN_NAME_SHADER(file, name, n_bindings, n_written) JN_SHADER_##name,
typedef enum jn_shader { JN_SHADERS(JN_NAME_SHADER) JN_N_SHADERS } jn_shader;

#endif
