import re

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import facts

UNKNOWN = "I find no entity that I know in that. Name one, and ask for a fact about it."
UNCLEAR = "I cannot tell whom or what you mean. Please give the name."


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as opened:
        yield opened


def user(content):
    return {"role": "user", "content": content}


def say(client, *messages, model="kpserve"):
    return client.chat.completions.create(model=model, messages=messages).choices[0].message.content


def talk(client, *questions, **options):
    messages = []
    for question in questions:
        messages.append(user(question))
        messages.append({"role": "assistant", "content": say(client, *messages, **options)})
    return [message["content"] for message in messages[1::2]]


def test_a_completion(client):
    parts = [{"type": "text", "text": "What is the capital"}, {"type": "text", "text": "of Japan?"}]
    messages = [{"role": "system", "content": "Talk about France."}, user(parts)]
    reply = client.chat.completions.create(model="any name", messages=messages, temperature=0.7, user="me")
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Tokyo", "stop")
    assert (reply.model, reply.usage.total_tokens) == ("kpserve", 10)
    assert reply.answers[0]["evidence"][0]["subject_id"] == "Q17"


def test_a_stream(client):
    options = {"model": "kpserve", "messages": [user("Who wrote Emma?")], "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(stream=True, **options)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Jane Austen"
    assert (chunks[-1].choices[0].finish_reason, last.usage.completion_tokens) == ("stop", 2)
    with client.chat.completions.stream(**options) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Jane Austen"


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_a_limit_cuts_the_reply(client, limit):
    [choice] = client.chat.completions.create(model="kpserve", messages=[user("Who wrote Emma?")], **{limit: 1}).choices
    assert (choice.message.content, choice.finish_reason) == ("Jane", "length")


def test_each_knowledge_mode_is_a_model(client):
    modes = {
        model.id: client.chat.completions.create(model=model.id, messages=[user("Who wrote Emma?")]).answers[0]
        for model in client.models.list()
    }
    assert [answer["knowledge"] for answer in modes.values()] == ["grounded", "memory", "none"]
    assert client.models.retrieve("kpserve").id == "kpserve"
    assert talk(client, "Who wrote Emma?", "Where was she born?", model="kpserve-memory")[1] == "Jane Austen: Steventon"
    with pytest.raises(openai.NotFoundError, match="kpserve-memory"):
        client.models.retrieve("other")


@pytest.mark.parametrize(
    ("questions", "reply"),
    [
        (["Who wrote Emma?", "and where was she born?"], "Jane Austen: Steventon"),
        (["Who wrote Emma?", "Where was she born?", "Thanks!", "Who published it?"], "Emma: John Murray"),
        (["Who discovered radium?", "Where was she born?", "And he?"], "Pierre Curie: Paris"),
        (["Who discovered radium?", "Where were they born?"], "Pierre Curie: Paris\nMarie Curie: Warsaw"),
        (["Where was Ada Lovelace born?", "Who was her father?", "Where did he die?"], "Lord Byron: Missolonghi"),
        (["Who directed Psycho?", "Who composed the music for that film?"], "Psycho: Bernard Herrmann"),
        (["Where was Albert Einstein born?", "And when?"], "Albert Einstein: 1879-03-14"),
        (["What is the capital of Italy?", "what about japan"], "Tokyo"),
        (["What is the capital of Italy?", "And Japan?", "and the currency?"], "Japan: Japanese yen"),
        (["Where was Curie born?", "Marie"], "Marie Curie: Warsaw"),
        (["Who wrote Emma?", "What is the capital of Japan?"], "Tokyo"),
        (
            ["Who is the spouse of Hitchcock?", "Where was she born?", "And where was he born?"],
            "Alfred Hitchcock: Leytonstone",
        ),
        (["Where was Turing born?", "Who was Lord Byron, and where did he die?"], "Missolonghi"),
        # None of these may be answered from an earlier entity.
        (["What is the capital of Italy?", "What is the capital of Narnia?"], UNKNOWN),
        (["What is the capital of Italy?", "what is the capital of narnia"], UNKNOWN),
        (["Where was Einstein born?", "Where was Zork Blat born?", "When did he die?"], UNCLEAR),
        (["Who is the spouse of Hitchcock?", "Where was she born?"], UNCLEAR),
        (
            ["Who is Hitchcock's spouse?", "Where was Turing born?", "Who is his spouse?"],
            "I have no such fact about Alan Turing.",
        ),
    ],
    ids=range(18),
)
def test_follow_ups(client, questions, reply):
    assert talk(client, *questions)[-1] == reply


def test_a_follow_up_uses_what_the_assistant_said(client):
    earlier = [user("Name a novelist."), {"role": "assistant", "content": "One of the best known is Jane Austen."}]
    assert say(client, *earlier, user("Where was she born?")) == "Jane Austen: Steventon"


def test_a_pronoun_is_not_taken_for_an_entity_of_that_name(client, http):
    http.put("/kp/chat-it", json={"label": "It", "facts": facts(publisher="Viking")})
    assert talk(client, "Who wrote Emma?", "who is the publisher of it")[1] == "Emma: John Murray"
    assert talk(client, "Who wrote Emma?", "Who is the publisher of It?")[1] == "Viking"
    http.delete("/kp/chat-it")


def test_a_relation_is_not_taken_for_an_entity_of_that_name(client, http):
    http.put("/kp/chat-anthem", json={"label": "anthem", "facts": facts(genre="hymn")})
    assert talk(client, "What is the capital of Japan?", "and the anthem?")[1] == "Japan: Kimigayo"
    http.delete("/kp/chat-anthem")


def test_follow_ups_in_a_store_without_types_or_genders(client, http):
    http.put("/kp/chat-1", json={"label": "Orla Venn", "facts": facts(birthplace="Corvay", phone="555 0101")})
    http.put("/kp/chat-2", json={"label": "Brisk Mill", "facts": [{"relation": "owner", "object_id": "chat-1"}]})
    assert talk(client, "Who owns Brisk Mill?", "What is her phone?") == ["Orla Venn", "Orla Venn: 555 0101"]
    http.delete("/kp/chat-1")
    earlier = [user("Who owns Brisk Mill?"), {"role": "assistant", "content": "Orla Venn"}]
    assert "555" not in say(client, *earlier, user("What is her phone?"))


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "system", "content": "Hello"}]}, "messages"),
        ({"messages": [user([{"type": "image_url", "image_url": {"url": "data:,"}}])]}, "messages"),
        ({"messages": [user("a" * 1001)]}, "messages"),
        ({"messages": [{"role": "narrator", "content": "Hello"}]}, "messages[0].role"),
        ({"messages": [user("Hello")], "n": 2}, "n"),
    ],
    ids=range(6),
)
def test_bad_input_gets_openais_400(client, fields, param):
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(model="kpserve", **fields)
    assert (raised.value.param, raised.value.type) == (param, "invalid_request_error")


def test_a_refusal_at_the_door_has_openais_shape_too(client):
    with pytest.raises(openai.PermissionDeniedError) as raised:
        client.models.list(extra_headers={"Origin": "null"})
    assert "Origin" in raised.value.body["message"]


pieces = st.sampled_from(
    ["and", "she", "its", "that", "there", "the", "what about", "when", "Curie", "Italy", "?", "🎻"]
)


@given(st.lists(st.lists(pieces, min_size=1, max_size=3).map(" ".join), min_size=2, max_size=3))
def test_any_conversation_gets_a_reply(client, questions):
    assert say(client, *map(user, questions))


def test_the_manuals_examples_give_what_it_shows(client, server, request, capsys):
    manual = (request.config.rootpath / "docs/chat.md").read_text()
    code = manual.partition("```python\n")[2].partition("```")[0]
    exec(code.replace("http://localhost:8000", server.url), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)
    rows = re.findall(r"^\| (.*\?) \| (.*) \| (.*) \|$", manual, re.M)
    assert rows and [talk(client, *row[:2])[1] for row in rows] == [row[2] for row in rows]
