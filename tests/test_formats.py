import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpstore.errors import BadFile
from kpstore.formats import read_rows
from kpstore.formats.rows import BadRow

CLEAN = "subject,relation,object\ne1,town,Søltővar\ne1,part of,Q5\n"
TRIPLES = [("e1", "town", "Søltővar", None), ("e1", "part of", None, "Q5")]


def rows(content, name="file"):
    data = content if isinstance(content, bytes) else content.encode()
    return list(read_rows(name, io.BufferedReader(io.BytesIO(data))))


def triples(content):
    return [
        row.line if isinstance(row, BadRow) else (row.subject, row.relation, row.object, row.object_id)
        for row in rows(content)
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Our facts,,\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace(",", ", ").replace("\n", ",\n"),
        'Object,Property,SUBJECT\n"Søltővar",town,e1\nObject,Property,SUBJECT\nQ5,part of,e1',
        '{"subject": "e1", "relation": "town", "object": "Søltővar"}\n\n'
        '{"subject": "e1", "property": "part of", "object": "Q5"}',
    ],
)
def test_files_as_people_save_them(content):
    assert triples(content) == TRIPLES


def test_only_a_qid_or_a_declared_column_is_a_link():
    table = "subject,relation,object,object_id\na,r,e2,\na,r,73,\na,r,Q7,\na,r,,e2\na,r,Q4 2026,\n"
    assert [row[2:] for row in triples(table)] == [
        ("e2", None),
        ("73", None),
        (None, "Q7"),
        (None, "e2"),
        ("Q4 2026", None),
    ]


def test_wikidata_triples_need_no_header():
    assert triples("Q1\tP2\tQ3\n") == [("Q1", "P2", None, "Q3")]


def test_numbers_in_json_keep_their_spelling():
    assert triples('{"subject": 73.0, "relation": "price", "object": 1.50}') == [("73.0", "price", "1.50", None)]


def test_an_entity_table_has_a_column_for_each_relation():
    [row] = rows("ID,Name,Aliases,List Price,town\ne1,Loom,the Loom|Wexley,$5,\n")
    assert (row.id, row.label, row.aliases) == ("e1", "Loom", ["the Loom", "Wexley"])
    assert [(fact.relation, fact.object) for fact in row.facts] == [("List Price", "$5")]


def test_a_further_column_of_triples_is_left_out_and_said_so():
    notice, row = rows("subject,relation,object,source\na,r,x,a letter\n")
    assert "source" in notice.message and row.object == "x"


def test_quotes_in_tsv_are_letters():
    table = 'subject\trelation\tobject\na\ttitle\t"Heroes" live\nb\tsize\t"big\nc\tsize\t5"\n'
    assert [row[2] for row in triples(table)] == ['"Heroes" live', '"big', '5"']


@pytest.mark.parametrize("bad", ['a,r,"open', "a,r,x,y", "a,r,", ",r,x", "a" * 129 + ",r,x", "a,r,caf\udce9"])
def test_a_bad_row_takes_no_other_with_it(bad):
    content = f"subject,relation,object\n{bad}\nb,r,x\n".encode(errors="surrogateescape")
    assert triples(content) == [2, ("b", "r", "x", None)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "a", "lable": "x"}', "lable"),
        ('{"id": "a", "facts": [{"relation": "r"}]}', "facts[0]"),
        ('{"id": "a", "label": "\\ud800"}', "label"),
        ('{"id": "a", "label": NaN}', "NaN"),
        ('{"id": "a"', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("7", "not a JSON object"),
    ],
    ids=range(7),
)
def test_a_bad_json_line_names_its_cause(line, cause):
    _, bad = rows('{"id": "ok"}\n' + line)
    assert (bad.line, cause in bad.message) == (2, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("e1,motto,None\n", "no header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode() * 50)[:-12], "cut short"),
        ("id,label,town,town\n", "twice"),
        ('[\n{"id": "a"}\n]', "JSON Lines"),
    ],
    ids=range(6),
)
def test_an_unusable_file_is_refused_with_the_reason(content, cause):
    with pytest.raises(BadFile, match=cause):
        rows(content)


@given(st.lists(st.text('ab ,;\t"é', min_size=1).map(str.strip).filter(bool), min_size=1), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_reads_back(values, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["subject", "relation", "object"], *(["s", "r", v] for v in values)]
    )
    assert [row[2] for row in triples(text.getvalue())] == values


@given(st.sampled_from([b"", CLEAN.encode(), b'{"id": "a"}\n', b"id,label\n"]), st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_message(opening, noise):
    try:
        found = rows(opening + noise)
    except BadFile as error:
        assert "file" in str(error)
    else:
        assert all(row.message.encode() and row.line > 0 for row in found if isinstance(row, BadRow))
