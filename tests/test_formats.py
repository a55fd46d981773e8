import json

import pytest
from helpers import json_lines, values
from hypothesis import given
from hypothesis import strategies as st

from slotjax import Example, ReadOptions, SlotjaxError, load_corpus, read_examples, with_validation
from slotjax.data.formats import READERS, read_source
from slotjax.data.formats.source import Source
from slotjax.tags import spans_of, tags_of

TEXT, WORDS, TAGS = "fly to new york", ["fly", "to", "new", "york"], ["O", "O", "B-city", "I-city"]
STUDIO = {"start": 7, "end": 15, "text": "new york", "labels": ["city"]}
CHUNKS = [{"text": "fly to ", "note": 1}, {"text": "new york", "entity": "city"}]


def rows(template, tags=TAGS):
    return "".join(
        template.format(n=n, word=word, tag=tag) + "\n"
        for n, (word, tag) in enumerate(zip(WORDS, tags, strict=True), 1)
    )


# One sentence in every format. A name that starts with "intent" has the intent "go".
SAMPLES = {
    "last.txt": rows("{word} {tag}"),
    "first.bio": rows("{tag}\t{word}"),
    "2003.conll": "-DOCSTART- -X- -X- O\n\n" + rows("{word} NN B-NP {tag}"),
    "intent.conll": "# text = fly to new york\n# intent = go\n" + rows("{n}\t{word}\tgo\t{tag}"),
    "bioes.txt": rows("{word} {tag}", ["O", "O", "B-city", "E-city"]),
    "bilou.txt": rows("{word} {tag}", ["O", "O", "B-city", "L-city"]),
    "io.txt": rows("{word} {tag}", ["O", "O", "I-city", "I-city"]),
    "bare.txt": rows("{word} {tag}", ["O", "O", "city", "city"]),
    "intent.iob": "BOS fly to new york EOS\tO O O B-city I-city go\n",
    "intent-tokens.jsonl": json.dumps({"tokens": WORDS, "tags": TAGS, "intent": "go"}),
    "array.json": json.dumps([{"Words": WORDS, "NER_Tags": TAGS}], indent=1),
    "doccano.jsonl": json.dumps({"text": TEXT, "label": [[6, 15, "city"]]}),
    "intent-doccano.jsonl": json.dumps({"text": TEXT, "entities": [[7, 15, "city"]], "cats": ["go"]}),
    "studio.json": json.dumps([{"data": {"text": TEXT}, "annotations": [{"result": [{"value": STUDIO}]}]}]),
    "studio-min.json": json.dumps([{"text": TEXT, "id": 1, "label": [STUDIO]}]),
    "spacy.json": json.dumps([[TEXT, {"entities": [[7, 15, "city"]]}]]),
    "intent-massive.jsonl": json.dumps({"utt": TEXT, "annot_utt": "fly to [city : new york]", "intent": "go"}),
    "intent-snips.json": json.dumps({"go": [{"data": CHUNKS}]}, indent=2),
    "intent-snips-nlu.json": json.dumps(
        {"intents": {"go": {"utterances": [{"data": CHUNKS}]}}, "entities": {}, "language": "en"}
    ),
    "intent.yml": 'nlu:\n- intent: go\n  examples: |\n    - fly to [new york]{"entity": "city"}\n- synonym: x\n',
    "words.csv": "Sentence #,Word,POS,Tag\n" + rows(",{word},NN,{tag}").replace(",", "Sentence: 1,", 1),
    "semicolons.csv": "My data;;\n;;\nsentence_id;token;label\n" + rows("7;{word};{tag}") + ";;\n",
    "words.tsv": "word\ttag\n" + rows("{word}\t{tag}"),
    "intent-brackets.csv": 'text,intent\n"fly to [new york](city)",go\n',
    "intent-tags.tsv": "text\tslots\tlabel\nfly to new york\tO O B-city I-city\tgo\n",
    "pandas.csv": f',tokens,tags\n0,"{WORDS}","{TAGS}"\n',
    "numpy.csv": "tokens,tags\n['fly' 'to' 'new' 'york'],['O' 'O' 'B-city' 'I-city']\n",
    "spans.csv": "text,spans\nfly to new york,\"[[7,15,'city']]\"\n",
    "no-outside.csv": "word,tag\n" + rows("{word},{tag}", ["", "", "B-city", "I-city"]),
    "suffixes.txt": rows("{word} {tag}", ["O", "O", "city-B", "city-I"]),
    "contraction.conllu": "1-2\tflyto\t_\t_\n" + rows("{n}\t{word}\t_\t{tag}"),
    "intent-last-row.csv": "word,tag,intent\n" + rows("{word},{tag},")[:-1] + "go\n",
    "intent-spacy.json": json.dumps(
        {"annotations": [[TEXT, {"entities": [[7, 15, "city"]], "cats": {"go": 1, "x": 0}}]]}
    ),
    "lines.txt": "fly to [new york](city)\n",
}


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(tmp_path / name, ReadOptions(**options))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_record(tmp_path, name, line_end):
    (example,) = read(tmp_path, name, "\ufeff" + (SAMPLES[name] + "\n\n").replace("\n", line_end))
    assert example.record() == {
        "text": TEXT,
        "tokens": WORDS,
        "tags": TAGS,
        "intent": "go" if name.startswith("intent") else None,
        "slots": [{"slot": "city", "value": "new york", "start": 7, "end": 15}],
    }


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("a.txt", "a B-x\n  I-x\nb I-x\n", " "),
        ("a.txt", "a\tB-x\n\tI-x\nb\tI-x\n", ""),
        ("a.txt", "B-x\ta\nI-x\t\nI-x\tb\n", ""),
        ("a.txt", "a B-x\n\u3000 I-x\nb I-x\n", "\u3000"),
        ("a.txt", "# a note\na B-x\n# I-x\nb I-x\n", "#"),
        ("a.csv", "word,tag\na,B-x\n,I-x\nb,I-x\n", ""),
        ("a.csv", "word,tag\na,B-x\nnew york,I-x\nb,I-x\n", "new york"),
        ("a.csv", 'word,tag\na,B-x\n",",I-x\nb,I-x\n', ","),
        ("a.tsv", 'word\ttag\na\tB-x\n"\tI-x\nb\tI-x\n', '"'),
    ],
)
def test_odd_words_are_ordinary(tmp_path, name, content, word):
    (example,) = read(tmp_path, name, content)
    assert (example.tokens, values(example.record())) == (["a", word, "b"], [("x", f"a {word} b")])


def test_offsets_counted_by_a_browser_and_split_emoji_are_mended(tmp_path):
    span = {"start": 3, "end": 7, "text": "rome", "labels": ["city"]}
    content = json.dumps({"text": "\ud83d\ude00 rome", "label": [span]}, ensure_ascii=False).encode(
        "utf-8", "surrogatepass"
    )
    assert read(tmp_path, "a.json", content)[0].character_spans() == [(2, 6, "city")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.jsonl",
            '{"tokens": ["a"], "tags": ["B-x"]}\n{"tokens": ["a", "b"], "tags": ["O"]}',
            r":2: 1 tags for 2 words\. Give",
        ),
        ("a.txt", "a O\nb B-x\nc X-city\n", r":3: 'X-city' is not a tag\. Write"),
        ("a.txt", "a O\nb B-x\nc\nd O\n", ":3: 1 columns"),
        ("a.txt", "a B-x B-y\n", "--tags-field=2 or --tags-field=3"),
        (
            "a.json",
            '[\n{"text": "a"},\n{"text": "abc", "label": [[0, 2, "x"], [1, 3, "y"]]}]',
            ":3: the spans of x and y overlap",
        ),
        ("a.jsonl", '{"text": "abc", "label": [[1, 9, "x"]]}', ":1: the span 1 to 9"),
        ("a.jsonl", '{"text": "abc", "label": [{"start": 0, "end": 1, "label": "x", "text": "c"}]}', "points at 'a'"),
        ("a.jsonl", '{"text": "a", "label": [{"start": null, "end": 1, "label": "x"}]}', "is not a span"),
        ("a.jsonl", '{"body": "a", "marks": [{"start": 0, "end": 1, "label": "x", "text": "a"}]}', "Give --text-field"),
        ("a.jsonl", '{"body": "to Rome", "spans": [{"label": "city", "text": "Rome"}]}', "Give --text-field"),
        ("a.jsonl", '{"text": "a"}\n{"text": null, "label": [[0, 1, "x"]]}', ":2: the field text is missing"),
        ("a.jsonl", '{"text": "to Rome", "slots": {"city": "Rome"}}', "the field slots holds neither"),
        ("a.jsonl", '{"text": "to Rome", "tokens": ["to", "Rome"], "spans": [[1, 2, "city"]]}', "seem to count tokens"),
        (
            "a.csv",
            "text,tags,intent\nhello,O,greet\nRome,B-city,inform\n",
            ":2: one sentence has both greet and inform",
        ),
        ("a.csv", "group,word,tag\n1,a,O\n1,b,O\n2,c,B-x\n", "nothing divides the sentences"),
        ("a.csv", "id,word,tag\n1,a,O\n2,b,O\n1,c,B-x\n", "nothing divides the sentences"),
        ("a.txt", "## intent:go\n- to [Rome](city)\n", "Markdown"),
        ("a.csv", "word,tag\n,B-x\n", "the column word is empty"),
        ("a.jsonl", '{"tokens": ["a"], "ner_tags": [3]}', "3 is not a tag"),
        ("a.jsonl", '{"text": "a", "tokens": ["a"], "tags": ["O"], "slots": [[0, 1, "x"]]}', "disagree"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', ":2: this is not valid JSON"),
        ("a.json", "[" * 200_000, "nested"),
        ("a.yml", "nlu:\n- intent: go\n  examples: |\n    - ok\n    - to [rome(city)\n", ":5: the annotation near"),
        ("a.csv", "word,tag\na,O\n,,O\n", ":3: 3 cells under 2 headings"),
        ("a.csv", "word,tag\n" + "a,O\n" * 300, "nothing divides the sentences"),
        ("a.txt", " \n", ":1: the file is empty"),
        ("a.txt", "just some words\n", "found no tags"),
        ("a.txt", "a O\ncafé B-x\n".encode("cp1252"), ":2: this is not UTF-8 text.*--encoding"),
        ("a.txt", "a O\n" * 20_001, ":1: a sentence of 20,001 words is past the limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_names_file_line_and_remedy(tmp_path, name, content, message):
    with pytest.raises(SlotjaxError, match=message) as error:
        read(tmp_path, name, content)
    assert str(error.value).startswith(f"{tmp_path / name}:")


def test_options_settle_ambiguous_files(tmp_path):
    assert read(tmp_path, "a.txt", "café B-x B-y\n".encode("cp1252"), tags_field="3", encoding="cp1252") == [
        Example("café", ["café"], ["B-y"])
    ]
    (example,) = read(tmp_path, "a.csv", "Frage,Ziel\nnach [Rom](ort),reise\n", text_field="Frage", intent_field="Ziel")
    assert (values(example.record()), example.intent) == ([("ort", "Rom")], "reise")


def test_numbered_tags_take_their_names(tmp_path):
    for name, content in {
        "a.jsonl": '{"tokens": ["a", "b"], "ner_tags": [0, 1]}',
        "a.csv": "tokens,tags\n['a' 'b'],[0 1]",
    }.items():
        assert read(tmp_path, name, content, tag_names="O,B-x")[0].tags == ["O", "B-x"]


def test_offsets_in_a_table_count_spaces_and_line_ends(tmp_path):
    (example,) = read(tmp_path, "a.csv", 'text,spans\r\n" hi\r\nto Rome","[[8,12,\'city\']]"\r\n')
    assert values(example.record()) == [("city", "Rome")]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("sentence_id,word,tag\n0,a,O\n1,b,B-x\n", ["a", "b"]),
        ("id,word,tag\n0,a,O\n1,b,B-x\n", ["a b"]),
        ("sent_idx,word,tag\n0,a,O\n1,b,B-x\n\n0,c,O\n", ["a b", "c"]),
    ],
)
def test_numbers_that_change_on_every_row(tmp_path, content, texts):
    assert [example.text for example in read(tmp_path, "a.csv", content)] == texts


def test_sentences_end_at_any_id_and_a_first_word_is_no_header(tmp_path):
    assert len(read(tmp_path, "a.csv", "doc_id,Sentence Nr,word,tag\n1,0,a,O\n1,0,b,B-x\n2,0,c,I-x\n2,1,d,O\n")) == 3
    assert read(tmp_path, "a.txt", "Text\te_mail\nis\tO\n")[0].tags == ["B-e_mail", "O"]


def test_a_label_studio_task_with_only_predictions_is_no_sentence(tmp_path):
    tasks = json.loads(SAMPLES["studio.json"])
    tasks.append({"data": {"text": TEXT}, "predictions": tasks[0]["annotations"]})
    assert [example.text for example in read(tmp_path, "a.json", json.dumps(tasks))] == [TEXT]


@pytest.mark.parametrize(
    "splits",
    [
        {"trainset.txt": "train", "devset.txt": "valid", "engtest.txt": "test"},
        {"book_train.txt": None, "greet.txt": None},
        {"BookTrain/train_BookTrain.txt": "train", "BookTrain/validate_BookTrain.txt": "valid"},
    ],
)
def test_names_give_the_splits(tmp_path, splits):
    for name in splits:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name} B-x\n")
    assert {example.text: example.split for example in read_examples(tmp_path)} == splits


def test_what_stands_inside_a_split_belongs_to_it(tmp_path):
    splits = {"train/hotel.txt": "train", "train/train.txt": "train", "test/book_train.txt": "test"}
    splits |= {"dev/train.txt": "valid", "train/license-plates.txt": "train"}
    test_names_give_the_splits(tmp_path, splits)


def test_json_keys_name_splits_as_files_do(tmp_path):
    def keyed(*keys):
        return read(tmp_path, "a.json", json.dumps({key: [{"text": f"[{key}](x)"}] for key in keys}))

    assert [each.split for each in keyed("train_data", "devSet", "holdout")] == ["train", "valid", "test"]
    assert [each.split for each in keyed("book_train", "book_hotel")] == [None, None]
    with pytest.raises(SlotjaxError, match="'kept' stands beside a training split"):
        keyed("train", "kept")


def test_a_test_file_inside_the_data_folder_is_not_trained_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a.txt", "b.txt", "c.txt.gz"):
        (tmp_path / name).write_text(f"{name} B-x\n")
    corpus = load_corpus("~", test=tmp_path / "b.txt")
    assert [[each.text for each in part] for part in corpus.splits().values()] == [["a.txt"], ["b.txt"]]
    assert "unpacked: c.txt.gz" in caplog.text
    with pytest.raises(SlotjaxError, match="A path is empty"):
        load_corpus(tmp_path, test="")


def test_words_given_in_python_are_checked_as_files_are():
    assert Example.from_words(["a", "b", "c"], ["S-x", "B-x", "E-x"]).tags == ["B-x", "B-x", "I-x"]
    for tags, message in ((["O"], "1 tags for 2 words"), (["O", "city"], "'city' is not a tag"), ([0, 1], "0 is not")):
        with pytest.raises(SlotjaxError, match=message):
            Example.from_words(["a", "b"], tags)


def test_seq_in_folders_and_their_errors(tmp_path):
    for split in ("train", "dev", "test"):
        (tmp_path / split).mkdir()
        for name, content in {"seq.in": f"{split}  it \n", "seq.out": "O B-x\n", "label": "go\n"}.items():
            (tmp_path / split / name).write_text(content)
    corpus = load_corpus(tmp_path)
    assert [part[0].text for part in corpus.splits().values()] == ["train it", "dev it", "test it"]
    (tmp_path / "train/seq.out").write_text("O\n")
    with pytest.raises(SlotjaxError, match=r"train/seq.out:1: 1 tags for 2 words. Give each word one tag."):
        load_corpus(tmp_path)


def test_named_splits_survive_conversion(tmp_path, cli):
    lines = [json.dumps({"text": f"[{name}](x)", "partition": name}) for name in ("test", "train", "dev")]
    (tmp_path / "all.jsonl").write_text("\n".join(lines))
    (tmp_path / "again.jsonl").write_text(cli("convert", tmp_path / "all.jsonl")[1])
    corpus = load_corpus(tmp_path / "again.jsonl")
    assert [part[0].text for part in corpus.splits().values()] == ["train", "dev", "test"]


def test_a_drawn_validation_split_follows_the_seed_and_shares_no_text(tmp_path):
    (tmp_path / "a.txt").write_text(
        "".join(f"{'to' if number < 50 else 'To'} [w{number % 50}](x)\n" for number in range(100))
    )
    first, again, other = (with_validation(load_corpus(tmp_path / "a.txt"), seed=seed) for seed in (1, 1, 2))
    assert (len(first.train), len(first.valid)) == (90, 10)
    assert first == again != other
    assert not {example.tokens[-1] for example in first.train} & {example.tokens[-1] for example in first.valid}


SENTENCES = st.lists(
    st.lists(
        st.tuples(st.text('ab#",;é歌1', min_size=1, max_size=4), st.sampled_from(["O", "B-x", "I-x", "B-y/z"])),
        min_size=1,
        max_size=5,
    ),
    min_size=1,
    max_size=4,
)


@given(SENTENCES, st.sampled_from(["{word} {tag}", "{word}\t{tag}", "{tag}\t{word}", "csv", "json"]))
def test_written_sentences_are_read_back(sentences, layout):
    examples = []
    for sentence in sentences:
        words, tags = map(list, zip(*sentence, strict=True))
        examples.append(Example.from_words(words, tags_of(spans_of(tags), len(tags))))
    if layout == "json":
        text = "\n".join(json.dumps(example.record()) for example in examples)
    elif layout == "csv":
        quoted = [[(word.replace('"', '""'), tag) for word, tag in sentence] for sentence in sentences]
        text = "sentence_id,word,tag\n" + "".join(
            f'{n},"{w}",{t}\n' for n, pairs in enumerate(quoted) for w, t in pairs
        )
    else:
        text = "\n\n".join("\n".join(layout.format(word=w, tag=t) for w, t in sentence) for sentence in sentences)
    assert read_source(Source("data", text)) == examples


@given(
    st.sampled_from(sorted(SAMPLES)),
    st.integers(0, 150),
    st.integers(0, 8),
    st.text('\n\t ,"[]{}:O-1', max_size=3),
    st.sampled_from([None, *READERS]),
)
def test_damaged_files_are_read_or_refused_but_never_crash(name, at, removed, inserted, format):
    damaged = SAMPLES[name][:at] + inserted + SAMPLES[name][at + removed :]
    try:
        records = [example.record() for example in read_source(Source(name, damaged, ReadOptions(format)))]
    except SlotjaxError as error:
        assert str(error).startswith(f"{name}:")
    else:
        assert all(len(record["tokens"]) == len(record["tags"]) for record in records)


@pytest.mark.parametrize(
    ("name", "sentences", "spans"),
    [
        ("xsid/en.valid.conll", 300, 604),
        ("xsid/en.test.conll", 500, 962),
        ("xsid/de.valid.conll", 300, 607),
        ("wnut17/wnut17train.conll", 3394, 1975),
        ("cais/ch.valid", 994, 1113),
        ("nemo_bioes/token-single_gold_dev.bmes", 500, 499),
        ("atis_jointslu/atis.test.w-intent.iob", 893, 2837),
        ("massive/de-DE_dev.jsonl", 2033, 2018),
        ("rasa/financial-demo/nlu.yml", 578, 258),
        ("snips_original/validate_PlayMusic.json", 100, 206),
        ("snips_original/validate_GetWeather.json", 100, 242),
        ("snips_original/train_PlayMusic_full.json", 2000, 4389),
        ("multileg/243341_en.jsonl", 43, 74),
        ("doccano/intent_detection.jsonl", 2, 3),
        ("doccano/sequence_labeling.jsonl", 3, 4),
        ("doccano/relation_extraction.jsonl", 1, 4),
        ("skillspan/dev.json --tags-field=tags_skill", 3174, 1070),
        ("conlleval/output.txt --tags-field=3", 40, 459),
    ],
)
def test_real_files_give_their_counts_and_convert_to_themselves(real_files, cli, tmp_path, name, sentences, spans):
    path, *options = name.split()
    output = cli("convert", real_files / path, *options)[1]
    records = json_lines(output)
    assert (len(records), sum(len(record["slots"]) for record in records)) == (sentences, spans)
    (tmp_path / "again.jsonl").write_text(output)
    assert json_lines(cli("convert", tmp_path / "again.jsonl")[1]) == records


def test_joined_files_keep_no_byte_order_mark(tmp_path):
    (tmp_path / "a.csv").write_text("\ufefftext,intent\r\nto [rome](city),go\r\n" * 2)
    assert [(each.text, each.intent) for each in read_examples(tmp_path / "a.csv")] == [("to rome", "go")] * 2


@pytest.mark.parametrize(("value", "start"), [("Rome", 6), ("the capital", 5)])
def test_a_value_mends_a_browsers_offsets_and_may_be_a_synonym(tmp_path, value, start):
    span = {"start": start, "end": start + 4, "entity": "city", "value": value}
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "😀 to Rome now", "entities": [span]}))
    assert read_examples(tmp_path / "a.jsonl")[0].character_spans() == [(5, 9, "city")]


@pytest.mark.parametrize("typed", ["[晴天]\uff08song\uff09", "【晴天】(song)"])
def test_full_width_brackets_are_not_taken_for_text(tmp_path, typed):
    (tmp_path / "a.txt").write_text(f"播放[稻香](song)\n播放{typed}\n")
    with pytest.raises(SlotjaxError, match=r"a.txt:2: the annotation near"):
        read_examples(tmp_path / "a.txt")
