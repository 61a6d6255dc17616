"""Options and gold answers are read as they were meant, or the user is told."""

import json

import pytest

from cusp_agents.errors import DataError, ScenarioError
from cusp_agents.scoring import SamplesFile

ROW = {"question": "Which bird?", "image": "pictures/a.png"}
BIRDS = ["rook", "wren", "swift"]


@pytest.mark.parametrize(
    "text",
    [
        "Which bird?\nA. rook\nB. wren\nC. swift",
        "Which bird?\nChoices:\n(A) rook\n(B) wren\n(C) swift\nReply with one letter.",
        "Which bird? Options: A: rook, B: wren, C: swift",
        "Which bird? a) rook b) wren c) swift",
        "Which bird? A. rook B. wren C. swift",
        "Which bird?\n  A - rook\n  B - wren\n  C - swift",
        "Which bird?\n选项：A、rook B、wren C、swift",
    ],
)
def test_options_are_read_out_of_a_questions_text(read, text):
    [item] = read([ROW | {"question": text, "answer": "B"}])
    question = item.question
    assert (question.text, question.choices, question.answer) == ("Which bird?", BIRDS, 1)
    assert "out of the question's text" in read.notes[0]


@pytest.mark.parametrize(("answer", "index"), [("Wren", 1), ("(B) wren", 1), (None, None)])
def test_listed_options_are_read_however_the_answer_is_given(read, answer, index):
    [item] = read([ROW | {"question": "Which?\nA. rook\nB. wren\nC. swift", "answer": answer}])
    assert (item.question.choices, item.question.answer) == (BIRDS, index)


def test_a_letter_that_ends_a_sentence_is_no_label(read):
    text = "Start at A. Which is nearest?\nA. point B. It is near\nB. point C.\nC. point A."
    [item] = read([ROW | {"question": text, "answer": "C"}])
    assert item.question.choices == ["point B. It is near", "point C.", "point A."]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("A line joins A. It ends at B. Which is higher?", "B"),
        ("Work out both.\n(a) the area\n(b) the perimeter", None),
        ("Read the list.\nA. rook\nB. wren\nHow many are there?", "2"),
    ],
)
def test_a_question_that_only_looks_lettered_is_left_whole(read, text, answer):
    [item] = read([ROW | {"question": text, "answer": answer}])
    assert (item.question.text, item.question.choices) == (text, [])


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ({"candidates": BIRDS}, "wren"),
        ({"Answer Choices": "rook|wren|swift"}, "B"),
        ({"alternativas": repr(BIRDS)}, "b"),
        ({"Auswahl": dict(zip("ABC", BIRDS, strict=True))}, "B"),
        (dict(zip(["opa", "opb", "opc"], BIRDS, strict=True)), "B"),
        (dict(zip(["answer_1", "answer_2", "answer_3"], BIRDS, strict=True)), "wren"),
        (dict(zip(["a0", "a1", "a2"], BIRDS, strict=True)), 1),
        (dict(zip(["Antwort A", "Antwort B", "Antwort C"], BIRDS, strict=True)), "B"),
    ],
)
def test_options_under_another_name_are_found(read, fields, answer):
    [item] = read([ROW | fields | {"answer": answer}])
    assert (item.question.choices, item.question.answer) == (BIRDS, 1)
    assert any("Options were read from" in note for note in read.notes)
    [item] = read([ROW | fields | {"answer": answer}], columns={"choices": []})
    assert item.question.choices == []


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"answer": "2", "box": [4, 8, 15, 16]}, None),
        ({"answer": "wren", "table": "rook | wren\n4 | 8"}, None),
        ({"answer": "wren", "answer_1": "wren", "answer_2": "wren"}, "not read as options"),
        ({"answer": "wren", "distractor1": "rook", "distractor2": "swift"}, "not read as options"),
        ({"answer": "B", "these": BIRDS, "those": BIRDS}, "not read as options"),
        ({"answer": "B"}, "a letter for an answer but no options"),
    ],
)
def test_columns_that_may_not_be_options_stay_out_of_the_question(read, fields, said):
    [item] = read([ROW | fields])
    assert item.question.choices == []
    assert [said in note for note in read.notes] == [True] * bool(said)


@pytest.mark.parametrize(
    ("cell", "choices"),
    [
        ("P(X|Y)|P(Y|X)", ["P(X|Y)", "P(Y|X)"]),
        ("{n | n > 2}; {n | n < 2}", ["{n | n > 2}", "{n | n < 2}"]),
        ("f = |t| - 2; f = t - 2", ["f = |t| - 2", "f = t - 2"]),
        ("|t|+1|t+1", ["|t|+1", "t+1"]),
        ("[0, 1)|(0, 1]", ["[0, 1)", "(0, 1]"]),
        ("+|-|×|÷", ["+", "-", "×", "÷"]),
        ("-1|0|1", ["-1", "0", "1"]),
        ("wait; see|go; see", ["wait; see", "go; see"]),
        ("2|t|+1; 2t+1", None),
        ("P(X|Y)", None),
    ],
)
def test_a_bar_inside_an_option_does_not_split_it(read, cell, choices):
    item, _ = read([ROW | {"choices": cell}, ROW])
    assert (item.question.choices, bool(item.error)) == (choices or [], not choices)


@pytest.mark.parametrize("gap", ["NA", "nan", "#N/A", "NULL", "<NA>"])
def test_a_gap_that_is_spelt_out_is_no_answer(read, gap):
    content = f"question,answer,image\nHow many?,{gap},pictures/a.png\nWhich?,Na,pictures/a.png"
    assert [item.question.answer for item in read(content)] == [None, "Na"]
    assert f"line 2: the answer {gap} was read as no answer" in read.notes[0]
    assert read(content, answer_format="text")[0].question.answer == gap
    assert read([ROW | {"choices": ["4", gap], "answer": gap}])[0].question.answer == 1


def test_gaps_in_option_columns_and_repeated_options_are_noted(read):
    rows = ["Which?,rook,wren,nan,A,NA", "Which?,rook,wren,NA,C,", "Which?,rook,rook,wren,C,"]
    items = read("\n".join(["question,A,B,C,answer,hint", *rows]), text_only="keep")
    assert [(len(i.question.choices), i.question.hint) for i in items] == [
        (2, ""),
        (3, ""),
        (3, ""),
    ]
    assert "last option of nan" in read.notes[0] + read.notes[1]
    assert "line 4: two options have the same text" in read.notes[-1]


def test_samples_made_elsewhere_are_reviewed_too(tmp_path):
    (tmp_path / "s.jsonl").write_text(json.dumps({"id": 1, "answer": "nan", "samples": {"m": "4"}}))
    [entry] = source = SamplesFile(tmp_path / "s.jsonl")
    assert entry.question.answer is None
    assert "line 1: the answer nan" in source.notes[0]


def test_a_column_map_reads_any_names(read):
    content = "Nr;Frage;x;y;Lösung;answer;Foto;unit\n7;Wer?;Amsel;Meise;Meise;?;pictures/a.png;kg\n"
    columns = {"id": "Nr", "question": "Frage", "choices": ["x", "y"], "answer": "Lösung"}
    [item] = read(content, columns=columns | {"image": "Foto", "group": "Foto"})
    question = item.question
    assert (question.id, question.text, question.answer, len(item.images)) == ("7", "Wer?", 1, 1)
    assert (question.group, question.metadata["unit"]) == ("pictures/a.png", "kg")
    with pytest.raises(DataError, match=r"columns\.image names 'fotos'.*did you mean 'foto'"):
        read(content, columns=columns | {"image": "Fotos"})
    with pytest.raises(DataError, match=r"data\.columns\.question"):
        read(content)
    with pytest.raises(ScenarioError, match="columns"):
        read(content, columns={"Frage": "question"})
