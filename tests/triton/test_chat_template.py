import json

import pytest

from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.backends.triton.chat_template import ChatTemplate, read_template_fields
from cxrgate_gateway.errors import BackendError, ConfigError

TEMPLATE = """\
{{ bos_token }}{% for message in messages %}
[{{ message.role }}]{% for part in message.content %}{% generation %}{{ part.text or '<image>' }}{% endgeneration %}
{% endfor %}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}[assistant]{% endif %}{% if enable_thinking is false %}<quick>{% endif %}"""
TURNS = [Turn("user", "{{ 1 + 1 }} <b>?", (ChatImage("image/png", b""),)), Turn("assistant", "No")]


@pytest.mark.parametrize(("add_bos_token", "start"), [(True, ""), (False, "<s>")])
def test_a_folder_gives_the_template_and_tokens_and_the_first_token_is_never_doubled(tmp_path, add_bos_token, start):
    tokenizer = {"chat_template": "old", "bos_token": "<s>", "eos_token": {"content": "</s>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokenizer | {"add_bos_token": add_bos_token}))
    (tmp_path / "chat_template.jinja").write_text(TEMPLATE)
    prompt = ChatTemplate(read_template_fields(tmp_path)).render(TURNS, {"enable_thinking": False})
    assert prompt == start + "[user]{{ 1 + 1 }} <b>?<image></s>[assistant]No</s>[assistant]<quick>"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("template.jinja", "\ufeff" + TEMPLATE.replace("\n", "\r\n")),
        ("template.JSON", json.dumps({"chat_template": TEMPLATE})),
        ("tokenizer_config.json", json.dumps({"chat_template": [{"name": "default", "template": TEMPLATE}]})),
    ],
)
def test_every_kind_of_file_gives_the_same_template(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert (
        ChatTemplate(read_template_fields(tmp_path / name)).digest == ChatTemplate({"chat_template": TEMPLATE}).digest
    )


def test_questions_on_one_image_share_a_prefix_when_the_image_is_asked_to_come_first():
    turn = Turn("user", "Effusion?", (ChatImage("image/png", b""),), images_first=True)
    assert ChatTemplate({"chat_template": TEMPLATE}).render([turn], {}) == "[user]<image>Effusion?[assistant]"


@pytest.mark.parametrize("content", [None, b"", b"[1]", b"{", b"{}", b"\xff\xfe"])
def test_an_unreadable_file_is_refused_by_name(tmp_path, content):
    path = tmp_path / "chat_template.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ConfigError, match=r"chat_template\.json"):
        read_template_fields(path)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% for %}", "not valid Jinja"),
        ("{% for m in messages %}{{ m.content }}{% endfor %}", "no place for an image"),
        ("{% for m in messages %}{{ m.content[0].text }}{% endfor %}", "no place for an image"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_template_that_would_garble_the_prompt_or_leave_the_sandbox_is_refused(template, message):
    with pytest.raises(BackendError, match=message):
        ChatTemplate({"chat_template": template})


def text_after(*tokens):
    pieces = [{"SpecialToken": {"id": token, "type_id": 0}} for token in tokens]
    return {"type": "TemplateProcessing", "single": [*pieces, {"Sequence": {"id": "A", "type_id": 0}}]}


@pytest.mark.parametrize("config", [{}, {"add_bos_token": True}, {"add_bos_token": False}])
@pytest.mark.parametrize(
    ("processor", "start"),
    [
        (text_after(), "<bos>[user]"),
        (None, "<bos>[user]"),
        ({"type": "ByteLevel"}, "<bos>[user]"),
        (text_after("<bos>"), "[user]"),
        ({"type": "Sequence", "processors": [{"type": "ByteLevel"}, text_after("<bos>")]}, "[user]"),
        ({"type": "RobertaProcessing", "cls": ["<bos>", 0], "sep": ["</s>", 2]}, "[user]"),
    ],
)
def test_the_tokenizers_own_file_says_whether_the_prompt_needs_its_first_token(tmp_path, config, processor, start):
    fields = {"chat_template": TEMPLATE, "bos_token": "<bos>", **config}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(fields))
    (tmp_path / "tokenizer.json").write_text("\ufeff" + json.dumps({"post_processor": processor}))
    for path in (tmp_path, tmp_path / "tokenizer_config.json"):
        template = ChatTemplate(read_template_fields(path))
        assert template.render(TURNS, {}).startswith(start)
        assert not template.warnings


@pytest.mark.parametrize("fields", [{}, {"bos_token": "<bos>"}, {"add_bos_token": False}])
def test_a_first_token_that_may_be_missing_is_warned_of(fields):
    assert "tokenizer.json" in ChatTemplate({"chat_template": TEMPLATE, **fields}).warnings[0]


@pytest.mark.parametrize("content", ["", "version https://git-lfs.github.com/spec/v1", "[]", '{"post_processor": 1}'])
def test_an_unreadable_tokenizer_is_refused_by_name(tmp_path, content):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE, "bos_token": "<bos>"}))
    (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(ConfigError, match=r"tokenizer\.json"):
        read_template_fields(tmp_path)
