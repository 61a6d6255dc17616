import pytest

from cusp_agents.replies.sentences import finished_sentence, first_sentence, looks_finished


@pytest.mark.parametrize(
    ("reply", "first"),
    [
        (" A cat. It sleeps.", "A cat."),
        ("A U.S. state. It is large.", "A U.S. state."),
        ("It is sample B. It has more.", "It is sample B."),
        ("E. coli on a slide. Stained.", "E. coli on a slide."),
        ("Mt. Fuji is 3.8 km high\nIt has snow", "Mt. Fuji is 3.8 km high"),
        ("No stop", "No stop"),
    ],
)
def test_the_first_sentence_ends_at_no_abbreviation_or_number(reply, first):
    assert first_sentence(reply) == first


def test_a_growing_reply_is_not_finished_until_something_follows_its_stop():
    assert finished_sentence("It is 3.") is None
    assert finished_sentence("It is 3. ") == "It is 3."


@pytest.mark.parametrize("piece", [".", "?!", "Dr. ", '."'])
def test_a_reply_of_stops_that_end_nothing_is_one_sentence(piece):
    reply = (piece * 50_000).strip() + "x"
    assert first_sentence(reply) == reply
    assert not looks_finished(reply)
