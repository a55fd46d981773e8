import copy
import itertools

import pytest
from helpers import CODEC
from hypothesis import given
from hypothesis import strategies as st

from slotjax import Example, Tokenizer
from slotjax.data.memo import Memo
from slotjax.tags import spans_of, tags_of

TEXTS = st.text(
    st.sampled_from("ab É1 :.'-\t歌ไ\u0301\u200d😀İß\u00a0") | st.characters(exclude_categories=["Cs"]), max_size=30
)


def tokens(tokenizer, text):
    return [text[start:end] for start, end in tokenizer.split(text)]


def fitted_on_words(*sentences):
    return Tokenizer.fit([Example.from_words(words.split(), ["O"] * len(words.split())) for words in sentences])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Café Noir, 7:30pm.", ["Café", "Noir", ",", "7", ":", "30", "pm", "."]),
        ("cafe\u0301 नमस्ते", ["cafe\u0301", "नमस्ते"]),
        ("hi👩‍👩‍👧🇩🇪", ["hi", "👩‍👩‍👧", "🇩🇪"]),
        ("播放abc的歌", ["播", "放", "abc", "的", "歌"]),
        ("ที่นี่", ["ที่", "นี่"]),
    ],
)
def test_base_rules(text, expected):
    assert tokens(Tokenizer(), text) == expected


def test_text_is_split_as_the_training_words_were():
    tokenizer = fitted_on_words("at 11:45 in st. louis", "an mp3 of hip-hop", "播放 音乐")
    expected = ["7:30", ",", "St.", "Paul", ".", "u2", "t-rex", "音乐", "播放", "don", "'", "t"]
    assert tokens(tokenizer, "7:30, St. Paul. u2 t-rex 音乐播放 don't") == expected


def test_only_punctuation_that_training_had_is_shown_to_the_model():
    words = ["r", "&", "b", "?", "😀"]
    assert fitted_on_words("rock & roll").visible(words) == [0, 1, 2]
    assert fitted_on_words("why ? 🎸").visible(words) == [0, 2, 3, 4]


def test_spans_that_end_inside_words_teach_it_where_to_cut():
    examples = [Tokenizer().example(f"{city}에서 출발", [(0, 2, "city")]) for city in ("서울", "부산", "대구")]
    assert tokens(Tokenizer.fit(examples), "서울에서 인천에서 출발") == ["서울", "에서", "인천", "에서", "출발"]


@given(st.lists(TEXTS, max_size=3), TEXTS)
def test_tokens_cover_the_text_in_order(training, text):
    offsets = fitted_on_words(*training).split(text)
    assert all(start < end for start, end in offsets)
    assert all(before[1] <= after[0] for before, after in itertools.pairwise(offsets))
    assert "".join("".join(text[start:end] for start, end in offsets).split()) == "".join(text.split())


@given(TEXTS, st.sets(st.integers(0, 30), max_size=5))
def test_no_span_is_lost_and_neighbours_stay_apart(text, edges):
    pairs = itertools.pairwise(sorted(edge for edge in edges if edge <= len(text)))
    spans = [(start, end, "x") for start, end in pairs if text[start:end] == text[start:end].strip()]
    example = Tokenizer().example(text, spans)
    assert example.character_spans() == spans
    assert all(again.character_spans() == spans for again in Tokenizer.fit([example]).for_training([example]))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.sampled_from(["a", "b-c"]))))
def test_every_scheme_gives_the_same_spans(layout):
    spans, length = [], 0
    for gap, words, slot in layout:
        spans.append((length + gap, length + gap + words, slot))
        length += gap + words
    assert spans_of(tags_of(spans, length)) == spans
    for middle, last, single in ("IES", "ILU", "MES"):
        tags = ["O"] * length
        for start, end, slot in spans:
            prefixes = "B" + middle * (end - start - 2) + last if end - start > 1 else single
            tags[start:end] = [f"{prefix}-{slot}" for prefix in prefixes]
        assert spans_of(tags) == spans


def test_remembered_words_are_bounded_and_do_not_stop_a_codec_from_being_copied():
    memo = Memo(str.upper)
    assert [memo[word] for word in ("a", "b" * 40)] == ["A", "B" * 40]
    assert list(memo) == ["a"]
    assert all(memo[str(number)] == str(number) for number in range(70_000))
    assert len(memo) < 10_000

    words = CODEC.tokenizer.tokens("play blue train")
    ids = CODEC.features.encode([words])["words"].values.tolist()
    assert copy.deepcopy(CODEC).features.encode([words])["words"].values.tolist() == ids


def test_full_stops_inside_values_do_not_teach_the_end_of_a_sentence():
    abbreviated = Example.from_words(["at", "7", "p", ".", "m", ".", "?"], ["O", "B-time", *["I-time"] * 4, "O"])
    assert Tokenizer.fit([abbreviated]).visible(["seven", ".", "?"]) == [0, 2]


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        ("播 放 d j 的 9 4", ["听", "h", "o", "p", "2", "0"]),
        ("播 放 dj 的 9 4 播 放 播 放 播 放", ["听", "hop", "2", "0"]),
        ("a table for 2", ["听", "hop", "20"]),
    ],
)
def test_letters_and_digits_are_split_if_the_training_characters_were(training, expected):
    tokenizer = fitted_on_words(training)
    assert tokenizer.tokens("听hop20") == tokenizer.tokens("听 hop 20") == expected
