import base64

import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn
from cxrgate_gateway.replies import strip_echo
from cxrgate_gateway.scrub import Scrubber, scrub
from support.gateway import noise_png

FIRST = "Is there an opacity?\n1. Yes\n2. No\nReply like this: Answer: 1"
SECOND = "Which lung is it in?\n1. Left\n2. Right\nReply like this: Answer: 1"
ONE_TURN = [Turn("user", FIRST)]
HISTORY = [Turn("system", "Be brief."), Turn("user", FIRST), Turn("assistant", "Answer: 1"), Turn("user", SECOND)]
IMAGE = base64.b64encode(noise_png(64)).decode()


@pytest.mark.parametrize(
    ("turns", "text", "reply"),
    [
        (ONE_TURN, f"{FIRST}\nAnswer: 2", "Answer: 2"),
        (ONE_TURN, FIRST, ""),
        (ONE_TURN, f"{' '.join(FIRST.split())} Answer: 2", "Answer: 2"),
        (ONE_TURN, f"USER: <image>\n{FIRST} ASSISTANT: Answer: 2", "Answer: 2"),
        (ONE_TURN, f"[INST] {FIRST} [/INST] 2", "2"),
        (ONE_TURN, f"<start_of_turn>user\n{FIRST}<end_of_turn>\n<start_of_turn>model\n2", "2"),
        (ONE_TURN, f"system\nYou are a helpful assistant.\nuser\n{FIRST}\nassistant\n<think>1", "<think>1"),
        (HISTORY, f"Be brief.\n{FIRST}\nAnswer: 1\n{SECOND}\nAnswer: 2", "Answer: 2"),
        (HISTORY, f"{SECOND}\nAnswer: 2", "Answer: 2"),
    ],
)
def test_an_echo_is_removed(turns, text, reply):
    assert strip_echo(text, turns) == (reply, True)


@pytest.mark.parametrize(
    ("turns", "text"),
    [
        (ONE_TURN, "Answer: 2"),
        (ONE_TURN, f"Answer: 2. You asked: {FIRST}"),
        (HISTORY, f"Answer: 1\n{SECOND}"),
        ([Turn("user", "Yes")], "Yes, there is."),
    ],
)
def test_a_reply_that_only_quotes_the_question_is_left_whole(turns, text):
    assert strip_echo(text, turns) == (text, False)


@pytest.mark.parametrize(
    "written",
    [
        f"data:image/png;base64,{IMAGE}",
        IMAGE[100:],
        IMAGE.replace("/", "\\/"),
        base64.encodebytes(noise_png(64)).decode(),
        repr(noise_png(64)),
    ],
)
def test_image_data_is_removed_from_an_error_however_it_is_written(written):
    said = scrub(f"cannot read '{written}'")
    assert said.startswith("cannot read")
    assert len(said) < 110
    assert not any(written[start : start + 24] in said for start in range(30, len(written) - 24, 8))


def test_an_error_page_becomes_one_short_line():
    assert scrub("<html><style>p {}</style>\n<h1>502</h1>\x1b <p>Bad &amp; sad</p></html>") == "502 Bad & sad"
    assert len(scrub("word " * 100_000)) == 401


def test_secrets_are_removed_whether_known_or_recognised():
    said = scrub("hunter22, Bearer abcdefghijklmnop, sk-proj-12345678, http://me:pw@host/?key=zzz", ["hunter22"])
    assert said == "[secret], Bearer [secret], [secret], http://[secret]@host/?key=[secret]"


def test_a_reply_loses_images_and_real_keys_but_no_words():
    text = f"none\n{'1' * 500} data:image/png;base64,{IMAGE} a-long-secret-key"
    Scrubber(["none", "a-long-secret-key"]).scrub_message(reply := pb.ChatResponse(text=text))
    assert reply.text == f"none\n{'1' * 500} [image] [secret]"
