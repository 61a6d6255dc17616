import pytest

from cusp_agents import read_choice

READ = """\
It has needles and cones, hence C
Needles and cones → C
Needles and cones: C.
Die richtige Antwort lautet C.
Het antwoord is C
Réponse : C
La respuesta correcta es la C.
A resposta correta é a C.
La risposta corretta è C
Правильный ответ — C
Odpowiedź: C
Doğru cevap C
Jawaban yang benar adalah C
Đáp án là C
الإجابة الصحيحة هي C
सही उत्तर C है
答えはCです。
정답: C
應選 C
所以，C項正確。
C ist richtig.
Nicht (A), sondern (C).
Ce n'est pas (A), mais (C).
No es (A), sino (C).
(A) es incorrecta. (C) es correcta.
Это не (A), а (C).
(A)ではなく(C)です。"""
UNREAD = """\
Das ist kein pine.
Não é (C).
Non è (C).
(C) est fausse.
(C) неверно.
(C)ではありません。
(C)는 아닙니다.
不選 C
Die Antwort ist nicht C.
La respuesta no es C.
Die Antwort ist A oder C.
Die falsche Antwort ist C
It is rich in vitamin C
The points are A, B, C"""
OPTIONS = ["moss", "fern", "pine", "oak"]


@pytest.mark.parametrize("reply", READ.splitlines())
def test_an_option_is_read_in_other_languages(reply):
    assert read_choice(reply, OPTIONS) == 2


@pytest.mark.parametrize("reply", UNREAD.splitlines())
def test_an_option_that_is_denied_or_only_mentioned_is_not(reply):
    assert read_choice(reply, OPTIONS) is None
