"""The template interpreter against Jinja2, set up as transformers sets it up."""

# ruff: noqa: E501

import json
import random
from datetime import datetime

import jinja2
import jinja2.ext
import jinja2.sandbox
import pytest

import assets
from engines import Junco

# The supported families' templates, and others that stretch the language further.
FAMILIES = ("qwen", "llama3", "mistral", "smollm2", "deepseek_r1", "gemma", "phi")


class Generation(jinja2.ext.Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), True))


def refuse(message):
    raise jinja2.TemplateError(message)


def to_json(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, Generation]
)
JINJA.filters["tojson"] = to_json
JINJA.globals |= {"raise_exception": refuse, "strftime_now": lambda f: datetime.now().strftime(f)}


def jinja2_text(template, variables):
    """None where it fails."""
    try:
        return (JINJA.from_string(template) if isinstance(template, str) else template).render(
            variables
        )
    except (jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError):
        return None


def assert_agrees(source, variables=None, compiled=None):
    """Returns whether it rendered. A date may change meanwhile, so Jinja2 runs before and after."""
    variables = variables or {}
    prelude = "".join(f"{{% set {name} = {value!r} %}}" for name, value in variables.items())
    expected = [jinja2_text(compiled or source, variables)]
    separator = "{##}\n" if variables else ""
    stdin = (prelude + separator + source).encode()
    result = Junco().run("tests/render_template", stdin=stdin, status=None)
    assert result.returncode in (0, 1)
    actual = None if result.returncode else result.stdout.decode()
    if actual not in expected:
        assert actual == jinja2_text(compiled or source, variables), (source[:300], result.stderr)
    return actual is not None


def say(role, content, **more):
    return {"role": role, "content": content, **more}


TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'The "forecast" für a place\n',
        "parameters": {
            "type": "object",
            "properties": {
                "place": {"type": "string", "description": "Where", "enum": ["Oslo", "東京"]},
                "Days": {"type": "array", "items": {"type": "number"}, "nullable": True},
            },
            "required": ["place"],
        },
    },
}
ARGUMENTS = {"place": "<Oslo>", "Days": [1, 2.5e-7], "metric": True, "note": None}
CALL = {
    "type": "function",
    "id": "abcdefghi",
    "function": {"name": "weather", "arguments": ARGUMENTS},
}
HELLO = say("user", " Héllo 🐦 <|im_end|> {{ x }}\n")
THOUGHT = "<think>\nHm.\n</think>\n\nHi. "
CONVERSATIONS = [
    {"messages": [HELLO]},
    {"messages": [HELLO], "enable_thinking": True},
    {"messages": [say("system", "Be brief.\u3000"), HELLO], "enable_thinking": False},
    {"messages": [HELLO, say("assistant", THOUGHT), say("user", ""), say("assistant", "A"), HELLO]},
    {
        "messages": [HELLO, say("assistant", "Hi", reasoning_content="Hm")],
        "add_generation_prompt": False,
    },
    {"messages": [HELLO, say("system", "Late")]},
    {"messages": [say("user", [{"type": "text", "text": "See "}, {"type": "image"}])]},
    {
        "messages": [
            say("system", "S"),
            HELLO,
            say("assistant", "", tool_calls=[CALL]),
            say("tool", '{"c": 3}', tool_call_id="abcdefghi", name="weather"),
        ],
        "tools": [TOOL],
    },
]


@pytest.mark.parametrize("family", FAMILIES)
def test_published_templates(family):
    common = {"add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>", "tools": None}
    paths = sorted(assets.chat_template(family).parent.glob(f"{family}*.jinja"))
    assert paths
    for path in paths:
        source = path.read_text("utf-8")
        compiled = JINJA.from_string(source)
        print(path.name)
        assert any([assert_agrees(source, common | case, compiled) for case in CONVERSATIONS])  # noqa: C419


def text_part(text):
    return {"type": "text", "text": text}


IMAGE, AUDIO = {"type": "image"}, {"type": "audio"}
CHANNEL = "<|channel>thought\nHm.\n<channel|> Hi. "
GEMMA4_HISTORIES = [
    [HELLO],
    [say("user", [IMAGE, text_part(" What is it?\n"), AUDIO, AUDIO, text_part(""), IMAGE])],
    [say("system", " Be brief. "), say("user", [AUDIO]), say("assistant", "A"), HELLO],
    [say("system", [text_part("Be "), text_part("brief.")]), say("user", [])],
    [HELLO, say("assistant", CHANNEL), HELLO, say("assistant", [text_part(CHANNEL)]), HELLO],
    [HELLO, say("assistant", "A", reasoning_content="Hm"), say("user", [text_part("B"), IMAGE])],
    [HELLO, say("assistant", "A", reasoning_content="Hm"), say("assistant", "B", reasoning="So")],
    [
        HELLO,
        say("assistant", "", tool_calls=[CALL], reasoning_content="Hm"),
        say("tool", [text_part("3"), IMAGE], tool_call_id="abcdefghi"),
    ],
]


@pytest.mark.parametrize("revision", ["_v2", "_v3", "", "_v4", "_v5"])
def test_gemma4_with_media_and_thoughts(revision):
    """E2B's and E4B's, from the oldest. Every case must render, not merely fail alike."""
    source = assets.chat_template(f"gemma4{revision}").read_text("utf-8")
    compiled = JINJA.from_string(source)
    common = {"add_generation_prompt": True, "bos_token": "<bos>", "tools": None}
    for messages in GEMMA4_HISTORIES:
        for switch in {}, {"enable_thinking": False}, {"enable_thinking": True}:
            assert assert_agrees(source, common | switch | {"messages": messages}, compiled)


EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, -7 % 3, 7.5 % -2, 7.5 // 2, 2 ** 10, 2 ** -1, -2 ** 2, 1_000
1e16, 1.5e-5, 0.0001, 123456789.125, 1e15, -0.0, 0.1 + 0.2, true + true, 3 * 1.0
1 < 2 <= 2, 1 == 1.0, 'a' < 'b', [1, 2] < [1, 3], (1,) != [1], {'a': 1, 'b': 2} == {'b': 2, 'a': 1}
0 or '' or 'x', 1 and [], not 1 in [1], 'a' not in 'bc', 'k' in {'k': 0}, 1 in missing, none, ()
'a' if false, 'b' if 0 else 'c' if 1 else 'd', missing ~ 1 ~ none, 'a' 'b', [0] * 2 + [1], 'ab' * 2
'\x41\u00e9\U0001F426\101\'', "it's", 'say "\n"', 'both \' "', '\xa0\u2028\x7f'
s[1], s[-1], s[99], s[1:3], s[::-1], s[-2:], s[5:1:-2], l[::2], l[9:], l[-9:1], l.0, d.b.1, d['a']
s.strip('a🐦'), s.split('é'), ' a  b c '.split(None, 1), 'a.b.c'.rsplit('.', 1), s.find('c'), s.rfind('z')
s.replace('é', '--', 1), s.startswith(('x', 'a')), s.endswith('🐦'), s.count('é'), 'a\r\nb\n'.splitlines()
'-'.join(['a', 'b']), 'a{}c{{}}'.format(1), 'hi THERE'.title(), 'hi THERE'|capitalize, 'Ab'|upper|lower
d.get('z'), d.get('z', 1), d.keys()|list, d.values()|list, d.items()|list, d|dictsort, d|length, s|length
d|tojson, d|tojson(indent=2), d|tojson(sort_keys=true, separators=(',', ':')), s|tojson(true), []|tojson(indent=1)
l|first, l|last, l|reverse|list, l|sort(reverse=true), l|min, l|max, l|sum, l|unique|list, l|join(', ')
l|select('odd')|list, l|reject('gt', 1)|list, l|map('string')|list, 1 if []|select else 0, none|map('e')|list
o|selectattr('n', 'equalto', 1)|map(attribute='t.0')|list, o|rejectattr('t')|list, o|sort(attribute='n')
missing|default('x'), ''|d('y', true), none|default(1), '12'|int, ' 1.5 '|float, 'x'|int(7), 2.9|int, -3|abs
'a\n\nb\n'|indent(2), '<&>'|e|string|length, ('<' + '>'|safe)|length, ['B', 'a']|sort, missing|items|list
s is string, d is mapping, d is sequence, 1 is not none, true is number, true is integer, 1 is true
missing is defined, missing is iterable, 9 is divisibleby 3, 1 is in l, false is sameas false, d.z is undefined
range(2, 5)|list + [0], range(4, 1, -1)|list, range(9, -1, -1)|sort, range(1, -3, -1)|list
range(3)|list, range(5, 0, -2)|list, dict(a=1), namespace(v=2).v, strftime_now('%Y')
"""
FAILURES = """missing.x; missing + 1; 1 + 'a'; 1 / 0; l[::0]; 1 < 'a'; 1 in 'a'; 1|length; d.z(); s.split(''); 1 +; 'a; [1; l.append(1)"""
STATEMENTS = [
    "{% for x in l if x > 1 %}{{ loop.index }}/{{ loop.length }}{{ loop.nextitem }}{{ loop.last }}{% endfor %}",
    "{% for x in [] %}a{% else %}b{% endfor %}{% for k, v in d|items %}{{ k }}{{ v }}{% endfor %}",
    "{% for x in l %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% set v = 1 %}{% for x in l %}{{ v }}{% set v = v + x %}{{ v }}{% endfor %}{{ v }}{{ x }}",
    "{% set n = namespace(v='') %}{% for c in s %}{% set n.v = c ~ n.v %}{% endfor %}{{ n.v }}",
    "{% set a = l + [0] %}{% set b = a + [1] %}{% set c = a + [2] %}{{ a, b, c }}",
    "{% set a = s ~ 0 %}{% set b = a ~ 1 %}{% set c = a ~ 2 %}{{ a, b, c }}",
    "{% macro m(n, t='.') %}{{ m(n - 1, t=t) if n }}{{ n }}{{ t }}{{ x }}{% endmacro %}{% for x in [7] %}{{ m(2) }}{% endfor %}",
    "{% set a, b = 1, 2 %}{% set t | upper %} x{{ a }} {% endset %}{{ t }}{% filter trim %} y {% endfilter %}",
    "a {%- raw %} {{ b }} {% endraw %}\n c{# {{ #}{{ {'a': {'b': 1}} }}\r\nd\r\n",
]
VARIABLES = {
    "s": "aébéc🐦",
    "l": [3, 1, 2, 1],
    "d": {"b": [1, 2.0, None], "a": {"é": True}},
    "o": [{"n": 2, "t": ""}, {"n": 1, "t": "xy"}],
}


LANGUAGE = [*(f"{{{{ {line} }}}}" for line in EXPRESSIONS.strip().split("\n")), *STATEMENTS]


@pytest.mark.parametrize("source", LANGUAGE)
def test_the_language(source):
    assert assert_agrees(source, VARIABLES)


@pytest.mark.parametrize("expression", FAILURES.split("; "))
def test_what_jinja2_refuses_is_refused(expression):
    assert not assert_agrees(f"{{{{ {expression} }}}}", VARIABLES)


def test_white_space_control():
    rng = random.Random(1)

    def piece():
        left, right = rng.choice(["", "", "-", "+"]), rng.choice(["", "", "-", "+"])
        tags = [
            f"{{%{left} set a = 1 {right}%}}",
            f"{{#{left} c {right}#}}",
            f"{{{{{left} 1 {right.strip('+')}}}}}",
        ]
        return rng.choice([*tags, " ", "\t", "\n", "\n", "\r\n", "x", "\xa0"])

    for _ in range(400):
        assert assert_agrees("".join(piece() for _ in range(rng.randrange(12))))
