/* What makes a tiny model call tools. Two columns of its embeddings are so large that they survive
 * the random layers: one is the same for every token, and lets the head favour some; the other
 * marks a cue, which the template puts where a call is due. */
#include "support/tiny_maker.h"

#include "support/random.h"

#include <math.h>

#define CUE "\v"
#define DECLARED "{% for t in tools or [] %}{{ t.function.name }}\n{% endfor %}"
#define CUE_IF_DUE "{{ '" CUE "' if tools and messages[-1].role == 'user' }}"

const char TINY_QWEN_TOOLS_TEMPLATE[] =
    DECLARED "{% for m in messages %}<|im_start|>{{ m.role }}\n"
             "{{ '<think>\\n\\n</think>\\n\\n" CUE "' if m.tool_calls }}{{ m.content }}"
             "{% for c in m.tool_calls or [] %}<tool_call>\n<function={{ c.function.name }}>\n"
             "{% for k, v in c.function.arguments | items %}<parameter={{ k }}>\n"
             "{{ v if v is string else v | tojson }}\n</parameter>\n{% endfor %}"
             "</function>\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
             "{{ '<think>\\n' if enable_thinking else '<think>\\n\\n</think>\\n\\n' }}"
             "{% if not enable_thinking %}" CUE_IF_DUE "{% endif %}";

const char TINY_GEMMA_TOOLS_TEMPLATE[] =
    "{{ bos_token }}{{ '<|turn>system\\n<|think|>\\n<turn|>\\n' if enable_thinking }}" DECLARED
    "{% for m in messages %}<|turn>{{ 'model' if m.role == 'assistant' else m.role }}\n"
    "{{ '" CUE "' if m.tool_calls }}"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<|image|>' if p.type == 'image' else '<|audio|>' }}"
    "{% endfor %}{% endif %}"
    "{% for c in m.tool_calls or [] %}<|tool_call>call:{{ c.function.name }}{{ '{' }}"
    "{% for k, v in c.function.arguments | items %}{{ ',' if not loop.first }}{{ k }}:"
    "{{ '<|\"|>' + v + '<|\"|>' if v is string else v | tojson }}{% endfor %}}<tool_call|>"
    "{% endfor %}<turn|>\n{% endfor %}{{ '<|turn>model\\n' }}" CUE_IF_DUE;

static float favour(tiny_caller caller, size_t token)
{
    const size_t byte = token - caller.first_byte;
    if (token == caller.call || byte == (size_t)*CUE) {
        return -25;
    }
    if (token == caller.end || token == caller.end_of_string) {
        return 1;
    }
    if (byte >= 127 || (byte < ' ' && byte != '\n')) {
        return -6;
    }
    return strchr("\"]}", (int)byte) ? 1 : -1;
}

void put_caller(const maker *m, tiny_caller caller)
{
    const size_t width = tiny_width(m->options);
    const size_t shape[] = {width, caller.n_vocab};
    const float large = 1000;
    float *table = gguf_put_tensor(m->writer, "token_embd.weight", JN_F32, 2, shape, NULL);
    for (size_t token = 0; token < caller.n_vocab; token++, table += width) {
        for (size_t i = 2; i < width; i++) {
            table[i] = 10 * random_float();
        }
        table[0] = large;
        table[1] = token == caller.first_byte + (size_t)*CUE ? large : 0;
    }
    /* The first column is about this much after the last norm. */
    const float normed = sqrtf((float)width);
    float *head = gguf_put_tensor(m->writer, "output.weight", JN_F32, 2, shape, NULL);
    for (size_t token = 0; token < caller.n_vocab; token++, head += width) {
        for (size_t i = 2; i < width; i++) {
            head[i] = random_float();
        }
        head[0] = favour(caller, token) / normed;
        head[1] = token == caller.call ? 75 / normed : 0;
    }
}
