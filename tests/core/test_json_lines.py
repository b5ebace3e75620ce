"""A result in JSON, laid out as lines."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold.core.text.json_lines import readable
from rig.messages import code

OUTPUT = code("berth", 30) + '\nE   "Brücke" C:\\new 泊位'
ORDERS = [{"id": f"ORD-{n}", "status": "shipped", "items": [{"sku": n}]} for n in range(40)]
VALUES = st.recursive(
    st.none() | st.integers() | st.text("ab ü\n,{[]}", max_size=120),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text("key", max_size=5), inner),
)


@pytest.mark.parametrize(
    "wrapped",
    [
        json.dumps({"exit_code": 1, "output": OUTPUT}),
        json.dumps({"output": OUTPUT, "exit_code": 1}, ensure_ascii=False, indent=2),
        json.dumps([{"type": "text", "text": json.dumps({"stdout": OUTPUT})}]),
        "Wall time: 0.2 seconds\nOutput:\n" + json.dumps({"output": OUTPUT}),
    ],
)
def test_escaped_lines_come_out_as_they_were_printed(wrapped):
    assert f"\n{OUTPUT}\n" in readable(wrapped)


@pytest.mark.parametrize("value", [ORDERS, {"count": 40, "page": {"orders": ORDERS}}])
def test_each_record_gets_a_line(value):
    lines = readable(json.dumps(value)).split("\n")
    assert [json.loads(line.rstrip(",]}") + "}]}") for line in lines if "ORD-" in line] == ORDERS


@pytest.mark.parametrize(
    "text", [OUTPUT, '{"ok": true}', json.dumps(ORDERS, indent=1), "[warn] " + "a\\n" * 200 + "]"]
)
def test_other_texts_are_left_alone(text):
    assert readable(text) is text


@given(st.dictionaries(st.text("key", min_size=1), VALUES, min_size=1))
def test_only_line_breaks_escapes_and_the_marks_around_a_string_change(value):
    def letters(text):
        return re.sub(r'\\n|[\s",]', "", text)

    assert letters(readable(json.dumps(value))) == letters(json.dumps(value, ensure_ascii=False))
