import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpstore.changes import Delete
from kpstore.names import fold_name, words
from tests.helpers import ask, facts, linked, patch, put


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Łódź", "LODZ"),
        ("São Paulo", "sa\u0303o  paulo"),
        ("O’Brien", "obrien"),
        ("AT&T", "at and t"),
        ("Straße", "ＳＴＲＡＳＳＥ"),
    ],
)
def test_spellings_of_one_name_fold_alike(stored, typed):
    assert fold_name(stored) == fold_name(typed)


@pytest.mark.parametrize("names", [("C", "C++", "C#"), ("1.5", "15"), ("東京", "東経"), ("कल", "काल")])
def test_different_names_stay_apart(names):
    assert len(set(map(fold_name, names))) == len(names)


@given(st.text())
def test_words_point_into_the_text(text):
    assert all(fold_name(text[word.start : word.end]) == word.text for word in words(text))


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("Where was Maria Sklodowska-Curie born?", "Q7186"),
        ("Where was Q7186 born?", "Q7186"),
        ("What is Einstein's birthplace?", "Q937"),
        ("Where was Albert Einstien born?", "Q937"),
        ("Where was JaneAusten born?", "Q36322"),
    ],
)
def test_aliases_ids_parts_and_typos(demo, text, entity):
    assert linked(demo, text)[0] == entity


def test_every_mention_is_found(demo):
    assert set(linked(demo, "Did Marie Curie meet Albert Einstein in Paris?")) == {"Q7186", "Q937", "Q90"}


def test_common_words_that_are_titles_do_not_win(memory):
    for title in ("What", "Born", "Country"):
        put(memory, title, title, facts(country="Spain"))
    put(memory, "p", "Ora Venn", facts(country="Chile"))
    assert linked(memory, "What country was Ora Venn born in?")[0] == "p"
    assert ask(memory, "What country was Tavi Brandt born in?").reason == "no_entity"


def test_a_similar_product_never_stands_in(memory):
    for name in ("Acme Router X200", "Acme Router X300 Pro", "Velora Max", "Trail Shirt XL", "Mix Master"):
        put(memory, name, name, facts(price="$5"))
    assert ask(memory, "What is the price of Acme Ruoter X200?").answer == "$5"
    for name in ("Acme Router X201", "Acme Router X300", "Acme Router X200 Pro", "Velora Mix", "Trail Shirt XS"):
        assert ask(memory, f"What is the price of {name}?").answer is None, name


def test_a_kind_before_a_name_and_a_variant_after_it(memory):
    for name in ("T-1234", "1077", "web-01", "Pump A10", "Pump B10 Ultra"):
        put(memory, name, name, facts(price="$5", owner="Ann Reed"))
    for question in ("Who is the owner of ticket T-1234?", "who owns order 1077", "Who owns the server web-01?"):
        assert ask(memory, question).answer == "Ann Reed", question
    assert ask(memory, "pump b10 ultra price").answer == "$5"
    assert ask(memory, "pump a10 ultra price").reason == "no_entity"


def test_part_of_a_name_is_no_stand_in_for_another_place(memory):
    put(memory, "ny", "New York", facts(mayor="Ann Reed"))
    assert ask(memory, "Who is the mayor of York?").reason == "no_entity"


def test_a_deleted_name_is_no_typo_for_another(memory):
    put(memory, "a", "Fennick Hall", facts(owner="Ann"))
    put(memory, "b", "Fenwick Hall", facts(owner="Bo"))
    memory.write(Delete("a")).result()
    assert ask(memory, "Who owns Fennick Hall?").reason == "no_entity"
    put(memory, "a", "Fennick Hall", facts(owner="Cy"))
    assert ask(memory, "Who owns Fennick Hall?").answer == "Cy"


def test_names_follow_a_rename(memory):
    put(memory, "a", "Gorse Farm", aliases=["Whinfield"])
    patch(memory, "a", label="Heath Lodge", aliases=[])
    assert [linked(memory, name) for name in ("Gorse Farm", "Whinfield", "Heath Lodge")] == [[], [], ["a"]]


def test_a_clearly_better_known_namesake_wins(memory):
    put(memory, "obscure", "Ora Venn", facts(birthplace="Nerrow"))
    awards = [{"relation": "award", "object": f"Prize {n}"} for n in range(60)]
    put(memory, "famous", "Ora Venn", awards + facts(birthplace="Ulm"))
    reply = ask(memory, "Where was Ora Venn born?")
    assert (reply.answer, [other.id for other in reply.entities[0].alternatives]) == ("Ulm", ["obscure"])


def test_the_named_namesake_is_not_replaced_by_one_that_has_the_fact(memory):
    put(memory, "baker", "Ilva Drenn", facts(occupation="baker", birthplace="Astwold"))
    put(memory, "pilot", "Ilva Drenn", facts(occupation="pilot"))
    assert ask(memory, "Where was the pilot Ilva Drenn born?").reason == "no_fact"


def test_scripts_without_blanks_and_very_long_names(memory):
    long = " ".join(f"word{n}" for n in range(50))
    put(memory, "tokyo", "東京")
    put(memory, "long", long)
    assert linked(memory, "東京の人口は") == ["tokyo"]
    assert linked(memory, f"Who wrote {long}?") == ["long"]


def test_a_pronoun_links_only_where_it_is_written_as_a_name(memory):
    put(memory, "novel", "It", facts(author="Stephen King"))
    assert ask(memory, "Who wrote It?").answer == "Stephen King"
    assert ask(memory, "who wrote it").reason == "no_entity"
