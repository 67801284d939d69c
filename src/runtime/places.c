#include "runtime/places.h"

#include "base/error.h"
#include "base/str.h"

const char *const jn_phase_names[] = {"prefill", "decode"};
const char *const jn_place_names[] = {"projections", "attention", "mlp", "head", "vision", "audio"};
const char *const jn_device_names[] = {"cpu", "gpu", "qnn", "litert", "nnapi"};

/* Takes what comes before the first `separator` off `text`, without the spaces around it. After the
 * last piece `text` has no data. */
static jn_str cut(jn_str *text, char separator)
{
    const char *end = memchr(text->data, separator, text->size);
    jn_str piece = {text->data, end ? (size_t)(end - text->data) : text->size};
    *text = end ? (jn_str){end + 1, text->size - piece.size - 1} : (jn_str){0};
    for (; piece.size && *piece.data == ' '; piece.size--) {
        piece.data++;
    }
    while (piece.size && piece.data[piece.size - 1] == ' ') {
        piece.size--;
    }
    return piece;
}

/* `count` if it is none of them. */
static size_t index_of(jn_str word, const char *const *names, size_t count)
{
    size_t i = 0;
    while (i < count && !jn_str_is(word, names[i])) {
        i++;
    }
    return i;
}

typedef struct rule {
    jn_places places;
    jn_chain chain;
    size_t n_ids;
    bool has_ended;
} rule;

static junco_status add_device(rule *r, jn_str word, junco_error *error)
{
    const bool is_auto = jn_str_is(word, "auto");
    const bool is_npu = is_auto || jn_str_is(word, "npu");
    const size_t first = is_npu ? JN_ON_QNN : index_of(word, jn_device_names, JN_N_DEVICES);
    const size_t end = is_npu ? JN_N_DEVICES : first + 1;
    if (first == JN_N_DEVICES) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "\"%.*s\" is not a device; give auto, cpu, gpu, npu, qnn, litert, nnapi, or "
                       "a chain such as npu,gpu,cpu",
                       JN_STR_ARGS(word));
    }
    bool fits = !r->has_ended && (!is_auto || r->n_ids == 0);
    for (size_t i = 0; i < r->n_ids; i++) {
        fits = fits && (r->chain.ids[i] < first || r->chain.ids[i] >= end);
    }
    if (!fits) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "\"%.*s\" cannot come there in a chain; name each device once, cpu last, "
                       "and auto alone",
                       JN_STR_ARGS(word));
    }
    if (r->n_ids == 0 && jn_is_npu((jn_device_id)first)) {
        r->chain.n_first = end - first;
    }
    for (size_t id = first; id < end; id++) {
        r->chain.ids[r->n_ids++] = (jn_device_id)id;
    }
    if (is_auto) {
        r->chain.ids[r->n_ids++] = JN_ON_GPU;
    }
    r->chain.is_auto = is_auto;
    r->chain.named |= is_npu ? 0 : 1U << first;
    r->chain.scope = r->places;
    r->has_ended = is_auto || first == JN_ON_CPU;
    return JUNCO_OK;
}

/* PHASE, PART or PHASE.PART. */
static junco_status read_target(jn_places *out, jn_str target, junco_error *error)
{
    jn_str rest = target;
    const jn_str first = cut(&rest, '.');
    const size_t phase = index_of(first, jn_phase_names, JN_N_PHASES);
    const bool has_phase = phase < JN_N_PHASES;
    const bool has_part = !has_phase || rest.data;
    const size_t place = index_of(has_phase ? rest : target, jn_place_names, JN_N_PLACES);
    *out = 0;
    for (size_t i = 0; i < JN_N_SPOTS; i++) {
        if (i < jn_spot(JN_DECODE, JN_VISION) && (!has_phase || i / JN_N_PLACES == phase) &&
            (!has_part || i % JN_N_PLACES == place)) {
            *out |= 1U << i;
        }
    }
    return *out ? JUNCO_OK
                : jn_fail(error, JUNCO_ERR_ARGUMENT,
                          "\"%.*s\" is nothing that can be placed; give prefill or decode, a part "
                          "(projections, attention, mlp, head, vision or audio), or both, as in "
                          "prefill.mlp",
                          JN_STR_ARGS(target));
}

/* A word with no target carries on the rule before it, which at first is for `places`. */
static junco_status read_rules(jn_chain *chains, const char *text, jn_places places,
                               junco_error *error)
{
    rule r = {.places = places};
    for (jn_str rest = jn_str_from(text); *text && rest.data;) {
        jn_str word = cut(&rest, ',');
        if (!places && memchr(word.data, '=', word.size)) {
            r = (rule){0};
            JN_TRY(read_target(&r.places, cut(&word, '='), error));
            word = cut(&word, ',');
        }
        if (!r.places) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT,
                           "\"%.*s\" does not say what to place; write it as in attention=gpu",
                           JN_STR_ARGS(word));
        }
        JN_TRY(add_device(&r, word, error));
        for (size_t i = 0; i < JN_N_SPOTS; i++) {
            chains[i] = r.places >> i & 1 ? r.chain : chains[i];
        }
    }
    return JUNCO_OK;
}

junco_status jn_chains_parse(jn_chain chains[JN_N_SPOTS], const char *devices,
                             const char *placement, junco_error *error)
{
    memset(chains, 0, JN_N_SPOTS * sizeof *chains);
    JN_TRY(read_rules(chains, devices ? devices : "", (1U << JN_N_SPOTS) - 1, error));
    return read_rules(chains, placement ? placement : "", 0, error);
}
