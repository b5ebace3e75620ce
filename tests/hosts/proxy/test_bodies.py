"""The proxy's reading of a request agrees with the standard parser's."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold.hosts.proxy.bodies import Body

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 120) | st.text('a"\\ ,]}ö', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(st.lists(VALUES, max_size=4), max_size=4), VALUES, st.sampled_from([None, 0, 2]))
def test_each_request_of_a_series_is_read_and_written_as_json(histories, other, indent):
    recent, history = [], []
    for more in histories:
        history = history[:-1] + more
        fields = {"before": other, "messages": history, "after": other}
        body = Body(json.dumps(fields, indent=indent).encode(), "messages", recent)
        assert json.dumps(body.fields) == json.dumps(fields)
        changes = {"messages": [other, *body.fields["messages"][1:]], "new": other}
        assert json.dumps(json.loads(body.changed(changes))) == json.dumps(fields | changes)


def test_a_text_with_any_one_character_missing_is_refused_if_it_is_no_json():
    whole = '{ "a": 12, "messages": [ {"b": [1]} , {} ], "c": "d" }'
    for text in (whole[:at] + whole[at + 1 :] for at in range(len(whole))):
        recent = []
        Body(whole.encode(), "messages", recent)
        try:
            expected = json.loads(text)
        except ValueError:
            with pytest.raises(ValueError):
                Body(text.encode(), "messages", recent)
        else:
            assert Body(text.encode(), "messages", recent).fields == expected
