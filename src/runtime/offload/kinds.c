#include "runtime/accelerators.h"

const jn_npu_kind *jn_npu_kind_of(jn_device_id id)
{
    return id == JN_ON_QNN ? &jn_qnn_kind : id == JN_ON_LITERT ? &jn_litert_kind : &jn_nnapi_kind;
}

size_t jn_npu_graph_bytes(void)
{
    return 16 << 20;
}
