/* The phases, parts and devices that a placement is written in. */
#ifndef JN_RUNTIME_PLACES_H
#define JN_RUNTIME_PLACES_H

#include "junco.h"

typedef enum jn_phase { JN_PREFILL, JN_DECODE, JN_N_PHASES } jn_phase;

/* What the API calls a part. The encoders run only in JN_PREFILL. */
typedef enum jn_place {
    JN_PROJECTIONS,
    JN_ATTENTION, /* or the delta rule: the one that has no matrices */
    JN_MLP,
    JN_HEAD,
    JN_VISION,
    JN_AUDIO,
    JN_N_PLACES,
} jn_place;

typedef enum jn_device_id {
    JN_ON_CPU,
    JN_ON_GPU,
    /* The routes to an NPU, which "npu" stands for. */
    JN_ON_QNN,
    JN_ON_LITERT,
    JN_ON_NNAPI,
    JN_N_DEVICES,
} jn_device_id;

static inline bool jn_is_npu(jn_device_id id)
{
    return id >= JN_ON_QNN;
}

extern const char *const jn_phase_names[JN_N_PHASES];
extern const char *const jn_place_names[JN_N_PLACES];
extern const char *const jn_device_names[JN_N_DEVICES];

/* A bit for each place of each phase. */
typedef unsigned jn_places;

enum {
    JN_N_SPOTS = JN_N_PHASES * JN_N_PLACES,
    JN_TEXT_PLACES = 0xF | 0xF << JN_N_PLACES,
    JN_NPU_PLACES = 1 << JN_PROJECTIONS | 1 << JN_MLP, /* of prefill */
    JN_WEIGHT_PLACES = JN_TEXT_PLACES & ~(1 << JN_ATTENTION | 1 << (JN_N_PLACES + JN_ATTENTION)),
};

/* The number of a phase's place among all of them. */
static inline size_t jn_spot(jn_phase phase, jn_place place)
{
    return (size_t)phase * JN_N_PLACES + place;
}

/* The devices to try in order, up to and including the CPU. So a zeroed one is the CPU alone. */
typedef struct jn_chain {
    jn_device_id ids[JN_N_DEVICES];
    bool is_auto;    /* a device must also be faster, and none is the first choice */
    size_t n_first;  /* how many routes the chain's first word names, which are all first choices */
    unsigned named;  /* a bit for each device that was given by its own name */
    jn_places scope; /* all that its rule was for */
} jn_chain;

/* Where the device is in the chain, or where the CPU is if it is not. */
static inline size_t jn_chain_step(const jn_chain *chain, jn_device_id id)
{
    size_t step = 0;
    while (chain->ids[step] != id && chain->ids[step] != JN_ON_CPU) {
        step++;
    }
    return step;
}

static inline bool jn_chain_has_npu(const jn_chain *chain)
{
    return jn_is_npu(chain->ids[chain->ids[0] == JN_ON_GPU]);
}

/* Reads `devices` and `placement` of junco_engine_options, either of which may be NULL. */
junco_status jn_chains_parse(jn_chain chains[JN_N_SPOTS], const char *devices,
                             const char *placement, junco_error *error);

#endif
