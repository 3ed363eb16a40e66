"""Strategies for input that is nearly right, which gets further into a parser than noise does."""

from hypothesis import strategies as st

AWKWARD_TEXT = st.sampled_from(["", " ", "\0", "\n", "\ud800", "²", "٣", "İ", "1_0", "-1", "9" * 5000, "%"])
EXTREME_NUMBERS = st.sampled_from([0, -1, 1 << 63, 1 << 64, 10**400, 5e-324, 3.4028235e38, 1.7e308])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | EXTREME_NUMBERS | AWKWARD_TEXT
DOCUMENTS = st.recursive(
    SCALARS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "\ud800"]), inner),
    max_leaves=4,
)
SCALINGS = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from([0.1, -3, 1e308, 5e-324]) for name in ("scale", "offset")}
)


@st.composite
def _edited(draw, samples, pieces):
    sample = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(sample)))
        sample = sample[:at] + draw(pieces) + sample[at + draw(st.integers(0, 4)) :]
    return sample


def mistyped(*samples):
    """One of the texts, with a few parts replaced."""
    letters = st.text(sorted(set("".join(samples))), max_size=3)
    return _edited(samples, letters | AWKWARD_TEXT | st.characters())


def damaged(*samples):
    """One of the messages, with a few bytes replaced."""
    return _edited(samples, st.binary(max_size=4) | st.sampled_from([b"\xff" * 4, b"\xff\xff\xff\x7f"]))
