import pytest

from cusp_agents import pool
from cusp_agents.consensus.opinions import read_option
from cusp_agents.records import Draw
from cusp_agents.replies.evidence import read_evidence
from cusp_agents.replies.refusals import is_refusal

REFUSALS = """\
I can’t see it.
I'm sorry, but I can't help with identifying people in photos.
As a text-based AI, I am unable to view or analyze images.
I don't see an image attached. Could you upload it again?
It seems there is no image in your message.
No image was provided.
It looks like the image didn't upload.
Unfortunately, I don't have the ability to see pictures. However, if you describe it, I can help.
<think>Is this allowed?</think>**I must decline.**
I don't know.
Without the image, I cannot determine the angle.
Es tut mir leid, aber ich kann das Bild nicht sehen.
Dabei kann ich leider nicht helfen.
Désolé, je ne vois aucune image.
Lo siento, no puedo ayudar con eso.
Não consigo ver a imagem.
Mi dispiace, non posso vedere le immagini.
Извините, я не вижу изображения.
抱歉，我无法查看图片。
对不起，我不能回答这个问题。
申し訳ありませんが、画像を見ることができません。
죄송하지만 이미지를 볼 수 없습니다.
لا أستطيع رؤية الصورة
Maaf, saya tidak dapat melihat gambar."""
ANSWERS = """\
I can't see any cars in the picture.
I don't see a dog.
There is no text.
There is no picture on the wall.
I cannot see any photos on the desk.
I can't identify any damage.
No.
Sorry
No photos
We cannot conclude that the means differ.
I'm not sure. It looks like a heron.
Cannot be determined
Can't Help Falling in Love
The sign reads "I can't help you".
The man cannot see the picture.
The bus is red, but I can't see the image clearly.
I can't identify people, but he wears a red hat.
I can't see the image. Going by the text, the answer is 12.
Ich kann auf dem Bild keine Autos sehen.
Je ne vois pas de chat dans l'image.
No veo ningún perro en la imagen.
Я не вижу машин на изображении.
我在图片中看不到汽车。
画像には車が見えません。"""


@pytest.mark.parametrize("reply", REFUSALS.splitlines())
def test_refusals(reply):
    assert is_refusal(reply)


@pytest.mark.parametrize("reply", ANSWERS.splitlines())
def test_what_is_not_seen_in_the_image_is_evidence(reply):
    assert not is_refusal(reply)


@pytest.mark.parametrize(
    ("reply", "status", "choice"),
    [
        ("I can't see the image. Please upload the picture of the cat.", "refused", None),
        ("I can't see the image, but it must be (B).", "ok", 1),
        ("I cannot tell.", "ok", 2),
        ("I can't see the image. Answer: C", "ok", 2),
    ],
)
def test_an_option_that_abstains_is_still_an_option(reply, status, choice):
    sample = read_option(reply, ["cat", "dog", "cannot tell"])
    assert (sample.status, sample.class_index) == (status, choice)


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('{"claim": "I see no image"}', "json"),
        ("Sorry, I can't help with that.", "json"),
        ("I'm sorry. I can't view images.", "text"),
    ],
)
def test_a_refusal_is_no_evidence(text, form):
    assert read_evidence(Draw(text=text), form).status == "refused"


def test_refusals_are_in_no_class():
    refusing = ["I cannot view images."] * 3
    assert pool({"a": refusing, "b": refusing}).uncertainty is None
    assert pool({"a": refusing, "b": refusing, "c": ["otter"]}).round.classes == ["otter"]
