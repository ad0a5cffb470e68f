import bz2
import csv
import gzip
import io
import json
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fake_wikidata import item, statement
from kpstore.errors import BadFile
from kpstore.formats import read_rows
from kpstore.formats.options import ColumnMapping, ReadOptions, TableReading
from kpstore.formats.rows import About, BadRow, Notice, Pending, Redirect, Triple

CLEAN = "subject,relation,object\ne1,town,Søltővar\ne1,part of,Q5\n"
TRIPLES = [("e1", "town", "Søltővar", None), ("e1", "part of", None, "Q5")]


def rows(content, name="file", mapping=None, **options):
    data = content if isinstance(content, bytes) else content.encode()
    file = io.BufferedReader(io.BytesIO(data))
    found = read_rows(name, file, ReadOptions(**options), ColumnMapping(**mapping or {}))
    return [row for row in found if not isinstance(row, TableReading)]


def triples(content, **options):
    """The facts, and the line of each bad row."""
    found = (row for row in rows(content, **options) if isinstance(row, BadRow | Triple | Pending))
    return [row.line if isinstance(row, BadRow) else tuple(row)[:4] for row in found]


def values(content, **options):
    return [row if isinstance(row, int) else row[2] or row[3] for row in triples(content, **options)]


def labels(content, **options):
    return {row.id: row.label or row.fallback for row in rows(content, **options) if isinstance(row, About)}


def workbook(**sheets):
    """A cell may be a pair of its value and its format."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for line, row in enumerate(table, 1):
            for column, cell in enumerate(row, 1):
                value, layout = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(line, column, value).number_format = layout
    book.save(file)
    return file.getvalue()


def zipped(name, data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        bz2.compress(CLEAN.encode()),
        '[{"subject": "e1", "relation": "town", "object": "Søltővar"},'
        ' {"head": "e1", "relation": "part of", "tail": "Q5"}]',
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
    table = "subject,relation,object,object_id\na,r,e2,\na,r,73,\na,r,Q7,\na,r,,e2\na,r,Q4,\n"
    assert [row[2:] for row in triples(table)] == [
        ("e2", None),
        ("73", None),
        (None, "Q7"),
        (None, "e2"),
        ("Q4", None),
    ]


def test_wikidata_triples_need_no_header():
    assert triples("Q1\tP2\tQ3\n") == [("Q1", "P2", None, "Q3")]


def test_numbers_in_json_keep_their_spelling():
    assert triples('{"subject": 73.0, "relation": "price", "object": 1.50}') == [("73.0", "price", "1.50", None)]


def test_an_entity_table_has_a_column_for_each_relation():
    row, *facts = rows("ID,Name,Aliases,List Price,town\ne1,Loom,the Loom|Wexley,$5,\n")
    assert (row.id, row.label, row.aliases) == ("e1", "Loom", ["the Loom", "Wexley"])
    assert [(fact.relation, fact.object) for fact in facts] == [("List Price", "$5"), ("town", None)]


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
        ('[{"id": "a"}, {"id": "b"', "not valid JSON"),
        ("[[" * 100_000, "not valid JSON"),
        ("@prefix e: <http://e.org/> .\ne:a e:b .\n", "file:2: not valid Turtle"),
        ("<?xml version='1.0'?>", "XML"),
        (gzip.compress(b"x" * 17_000_000, 1), "longer than"),
        (bz2.compress(b"id,name\n" + (b" " * 9999 + b"\n") * 100) * 40, "times its size"),
        (zipped("xl/workbook.xml", bytes(140_000_000)), "times its size|MiB"),
        (zipped("xl/workbook.xml", b"<"), "no xlsx workbook"),
        (zipped("facts.csv", CLEAN), "zip archive"),
    ],
    ids=range(14),
)
def test_an_unusable_file_is_refused_with_the_reason(content, cause):
    with pytest.raises(BadFile, match=cause):
        rows(content)


@given(st.lists(st.text('ab ,;\t"é', min_size=1).map(str.strip).filter(bool), min_size=1), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_reads_back(cells, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["subject", "relation", "object"], *(["s", "r", v] for v in cells)]
    )
    assert values(text.getvalue()) == cells


@given(
    st.sampled_from([b"", CLEAN.encode(), b'{"id": "a"}\n', b"id,label\n", b"[\n{", b"@base <", b"PK\3\4", b"?,_\n"]),
    st.binary(max_size=60),
)
def test_any_bytes_give_rows_or_a_message(opening, noise):
    try:
        found = rows(opening + noise)
    except BadFile as error:
        assert "file" in str(error)
    else:
        assert all(row.message.encode() and row.line > 0 for row in found if isinstance(row, BadRow))


def test_another_encoding_can_be_named():
    assert triples(CLEAN.encode("utf-16"), encoding="utf-16") == TRIPLES


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("name,town\nAcme,Ulm\n", {"Acme": "Acme"}),
        ("Product Name,town\nAcme,Ulm\n", {"Acme": "Acme"}),
        ("town;ID;LABEL\nUlm;007;NA\n", {"007": "NA"}),
        ("firm_id,firm_name,town\n1.10,Acme,Ulm\n", {"1.10": "Acme"}),
        ("id,town,manager name\na,Ulm,Ann\n", {"a": None}),
        ("name,town,owner_id\nAcme,Ulm,7\n", {"Acme": "Acme"}),
        (",id,name,town\n0,a,Acme,Ulm\n", {"a": "Acme"}),
        ("Name,Our firms\nExported,today\n\nid,name,town\na,Acme,Ulm\n", {"a": "Acme"}),
        ("name,town\nAcme,Ulm\nTotal,12\n", {"Acme": "Acme"}),
    ],
)
def test_ordinary_headers_need_no_mapping(table, expected):
    assert labels(table) == expected and "Ulm" in values(table)
    assert not any(isinstance(row, BadRow) for row in rows(table))


def test_a_header_that_is_not_understood_is_still_shown():
    table = b"Our services\nservice,owner\nauth,Ann\nmail,Bo\nbroken,row,with,more\n"
    shown = next(read_rows("file", io.BufferedReader(io.BytesIO(table))))
    assert (shown.kind, [column.name for column in shown.columns]) == ("unknown", ["service", "owner"])


def test_a_number_beside_a_label_is_no_link():
    assert [row[2:] for row in triples("id,name,size,size label\na,Boot,42,Large\n")] == [("42", None), ("Large", None)]


def test_a_mapping_corrects_the_columns():
    table = 'Code,Thing,Also,Tags,Makers,Secret,qty,id\nc1,Bolt,Screw;Pin,"red, 1,200 g",Acme|73,x,5,9\n'
    roles = {"code": "id", "Thing": "label", "Also": "aliases", "Tags": "list", "Makers": "links", "Secret": "ignore"}
    mapping = {"columns": roles, "relations": {"qty": "quantity"}}
    names, *facts = (row for row in rows(table, mapping=mapping) if not isinstance(row, Notice))
    assert names[:3] == ("c1", "Bolt", ["Screw", "Pin"])
    assert [(fact[1], fact[2], isinstance(fact, Pending)) for fact in facts] == [
        ("Code", "c1", False),
        ("Tags", "red", False),
        ("Tags", "1,200 g", False),
        ("Makers", "Acme", True),
        ("Makers", "73", False),
        ("quantity", "5", False),
        ("id", "9", False),
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("name,job\nIlva Drenn,baker\nIlva Drenn,pilot\n", "line 2"),
        ("id,name,job\na,Ann,baker\na,Bo,pilot\n", "line 2"),
        ("id,name,job\na,Ann,baker\nb,pilot\n", "2 of the header's 3"),
        ("id,name,job\na,Ann,baker\n,Bo,pilot\n", "no id"),
        ("id,name,job\na,Ann,baker\nb,Bo,#REF!\n", "#REF!"),
    ],
)
def test_a_row_that_would_be_misread_is_reported(table, cause):
    assert values(table) == ["baker", 3] and cause in rows(table)[-1].message


@pytest.mark.parametrize(
    "spellings",
    [
        ("2024-02-01", "2024-01-31"),
        ("01/02/2024", "31/01/2024"),
        ("2/1/2024", "1/31/2024"),
        ("1.2.2024", "2024/01/31"),
        ("1 Feb 2024", "31-JAN-2024"),
        ("February 1st, 2024", "2024-01-31 00:00:00"),
    ],
)
def test_dates_get_one_spelling(spellings):
    assert sorted(values("id;day\na;{}\nb;{}\n".format(*spellings))) == ["2024-01-31", "2024-02-01"]


def test_an_ambiguous_date_is_not_guessed():
    table = "id,day\na,01/02/2024\nb,03/03/2024\nc,1.10\nd,2024.1.5\ne,31/02/2024\n"
    assert values(table) == ["2024-03-03", "1.10", "2024.1.5", "31/02/2024", 2]
    assert "01/02/2024 is ambiguous" in rows(table)[-1].message
    given = [values(table, dates=order)[0] for order in ("day-first", "month-first", "as-typed")]
    assert given == ["2024-02-01", "2024-01-02", "01/02/2024"]


def test_a_workbook_is_read_as_it_shows():
    cells = [(7, "000"), "NA", (1.1, "#,##0.00"), (date(2024, 2, 1), "mm/dd/yy"), (0.125, "0%"), 0.1 + 0.2, "=1+1"]
    parts = [["Our parts"], [], [None, "ID", "Name", *"abcdef"], [None, *cells]]
    book = workbook(Notes=[["read me", "first"]], Parts=parts, More=[["name", "a"], ["Pin", True]])
    assert labels(book) == {"007": "NA", "Pin": "Pin"}
    assert values(book) == ["1.10", "2024-02-01", "12.5%", "0.3", 4, None, "true"]
    assert "Notes" in rows(book)[-1].message and values(book, mapping={"sheet": "More"}) == ["true"]


WD = "http://www.wikidata.org/entity/"
VARIABLES = ["city", "cityLabel", "mayor", "mayorLabel", "regionLabel", "inception", "image"]
RESULTS = [
    [WD + "Q10", "Astwold", WD + "Q11", "Ann Reed", "Q12", "1412-01-01T00:00:00Z", ""],
    [
        WD + "Q20",
        "Q20",
        WD + "Q21",
        "Q21",
        "Fens",
        "1412-03-04T00:00:00Z",
        "http://commons.wikimedia.org/wiki/Special:FilePath/a.jpg",
    ],
    ["t284055162", "", "", "", "", "", ""],
]


def sparql_json(**options):
    def term(text):
        return {"type": "uri" if text.startswith("http") else "bnode" if text[0] == "t" else "literal", "value": text}

    bindings = [{name: term(text) for name, text in zip(VARIABLES, row, strict=True) if text} for row in RESULTS]
    return json.dumps({"results": {"bindings": bindings}, "head": {"vars": VARIABLES}}, **options)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(",".join, [VARIABLES, *RESULTS])),
        "?"
        + "\t?".join(VARIABLES)
        + "".join("\n" + "\t".join(f"<{t}>" if "://" in t else f'"{t}"@en' for t in row) for row in RESULTS),
        sparql_json(),
        sparql_json(sort_keys=True, indent=2),
    ],
    ids=range(4),
)
def test_sparql_results(content):
    assert labels(content) == {"Q10": "Astwold", "Q11": "Ann Reed", "Q20": None}
    assert [row for row in triples(content) if row[2] or row[3]] == [
        ("Q10", "mayor", None, "Q11"),
        ("Q10", "region", None, "Q12"),
        ("Q10", "inception", "1412", None),
        ("Q20", "mayor", None, "Q21"),
        ("Q20", "region", "Fens", None),
        ("Q20", "inception", "1412-03-04", None),
    ]


def claims(*statements, **options):
    return values(json.dumps(item("Q1", "x", P1=list(statements))), **options)


def ended(value, how="value", **fields):
    return statement(value, qualifiers={"P582": [{"snaktype": how}]}, **fields)


def test_only_statements_of_best_rank_that_still_hold():
    assert claims(statement("a"), statement("b", rank="preferred"), statement("c", rank="deprecated")) == ["b"]
    assert claims(ended("a"), ended("b", "novalue"), ended("c", "somevalue"), statement("d")) == ["b", "d"]
    assert claims(ended("a"), ended("b")) == ["a", "b"]
    assert claims(statement("c", rank="deprecated")) == claims({"mainsnak": {"snaktype": "somevalue"}}) == [None]


def test_identifiers_and_media_stay_out_unless_asked_for():
    for datatype in ("external-id", "commonsMedia"):
        assert claims(statement("x", datatype=datatype)) == []
        assert claims(statement("x", datatype=datatype), identifiers=True) == ["x"]


@pytest.mark.parametrize(
    ("time", "precision", "shown"),
    [
        ("+1952-03-11", 11, "1952-03-11"),
        ("+1952-03-00", 10, "1952-03"),
        ("+1830-01-01", 9, "1830"),
        ("+1834-00-00", 8, "1830s"),
        ("+1300-00-00", 7, "13th century"),
        ("+2001-00-00", 7, "21st century"),
        ("-0044-03-15", 9, "44 BCE"),
        ("-13798000000-00-00", 3, "13,798,000,000 BCE"),
    ],
)
def test_a_date_keeps_its_precision(time, precision, shown):
    assert claims(statement({"time": f"{time}T00:00:00Z", "precision": precision}, "time")) == [shown]


def test_a_dump_is_read_by_the_line_and_one_bad_entity_spoils_no_other():
    first, last = item("Q1", "Ann", "mul", P1=[statement({"time": "soon"}, "time")], P2="a"), item("Q2", "Bo", P2="b")
    dump = f'[\n{json.dumps(first)},\n{{"type": "item", "id": "Q3", "labels": 7}},\n{{broken,\n{json.dumps(last)}\n'
    assert values(dump + "]\n") == [2, "a", 3, 4, "b"] and labels(dump) == {"Q1": "Ann", "Q2": "Bo"}
    assert rows(dump)[-1].rows_missing
    assert values(json.dumps([first, last], indent=1))[1:] == ["a", "b"]


def test_wikidata_n_triples():
    lines = [
        f'<{WD}Q1> <http://www.w3.org/2000/01/rdf-schema#label> "Lodz"@de .',
        f'<{WD}Q1> <http://www.w3.org/2000/01/rdf-schema#label> "\\u0141\\u00F3d\\u017A"@mul .',
        f'<{WD}Q1> <{{0}}P571> "1423-01-01T00:00:00Z"^^<{{1}}dateTime> .',
        f'<{WD}Q1> <{{0}}P1082> "+670000"^^<{{1}}decimal> .',
        f'<{WD}Q1> <{{0}}P214> "an identifier" .',
        f"<{WD}Q1> <http://www.wikidata.org/prop/direct-normalized/P214> <http://viaf.org/1> .",
        f"<{WD}Q1> <{{0}}P6> _:unknown .",
        "broken",
        f"<{WD}Q1> <{{0}}P17> <{WD}Q36> .",
        f"<{WD}Q2> <http://www.w3.org/2002/07/owl#sameAs> <{WD}Q1> .",
    ]
    text = "\n".join(lines).format("http://www.wikidata.org/prop/direct/", "http://www.w3.org/2001/XMLSchema#")
    assert values(text) == ["1423", "670000", 8, "Q36"]
    assert (rows(text)[0].label, rows(text)[-1]) == ("Łódź", Redirect("Q2", "Q1"))


def test_turtle_of_any_vocabulary():
    text = f"""@prefix : <http://e.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :acme rdfs:label "Acme"@en, "Akme"@de ; :foundedBy :Ann_Reed ; :price 1.10 ; :homepage <http://acme.test/> ;
            :address [ :town "Ulm" ] ;
            :story "{"x" * 10_001}" .
    """
    assert labels(text)["http://e.org/Ann_Reed"] == "Ann Reed" and labels(text)["http://e.org/foundedBy"] == "foundedBy"
    assert values(text) == ["http://e.org/Ann_Reed", "1.10", "http://acme.test/", 4]
    assert rows(text)[0].label == "Acme" and any(isinstance(row, Notice) for row in rows(text))


def notices(content, **options):
    return " ".join(row.message for row in rows(content, **options) if isinstance(row, Notice))


@pytest.mark.parametrize("column", range(5))
def test_an_error_among_ids_and_names_costs_the_row(column):
    cells = ["a", "Ann", "Annie", "a pilot", "b"]
    cells[column] = "#N/A"
    table = "id,name,aliases,description,boss\n" + ",".join(cells)
    [bad] = rows(table, mapping={"columns": {"boss": "object_id"}})
    assert "#N/A" in bad.message and bad.subject == ("a" if column else None)


@pytest.mark.parametrize(
    ("mark", "text"), [(",", "first, line\nsecond, line"), (",", "1 Mill St\nUlm, DE"), ("\t", "a\n\tb")]
)
def test_a_quoted_cell_may_span_lines(mark, text):
    assert values(f'name{mark}notes\nA{mark}"{text}"\nB{mark}x\n') == [text, "x"]


def test_lines_that_may_be_one_row_or_two_are_all_reported():
    assert values('name,size\nA,"big\nB,5"\nC,x\n') == [2, 3, "x"]


def test_a_date_is_not_read_by_evidence_from_elsewhere():
    assert values(f"name,born,see\nA,1990-01-01T00:00:00Z,{WD}Q42\n") == ["1990-01-01", "Q42"]
    assert values("name,day\nA,01/02/2024\nB,01/25/2024\n", dates="day-first") == ["2024-02-01", 3]
    assert values("name,day\nA,01.02.2024\nB,25.01.2024\n", dates="month-first") == ["2024-01-02", 3]
    assert values("name,day,other\nA,01/02/2024,25-10-2020\n") == ["2020-10-25", 2]


@pytest.mark.parametrize(
    "table",
    [
        "Product ID,Category,Product Name\n7,Tools,Ann\n",
        "Product Name,Category,Product ID\nAnn,Tools,7\n",
        "Employee ID,Department,Name,Description\n7,Ops,Ann,new\n",
        "Employee ID,Manager Name,Employee Name\n7,Bo,Ann\n",
    ],
)
def test_the_id_and_the_name_need_not_stand_together(table):
    assert labels(table) == {"7": "Ann"}


@pytest.mark.parametrize(
    ("table", "line", "last"),
    [
        ("Name,Parts list,,\nAuthor,Bob,,\nname,price\nA,1\n", 3, "A"),
        ("Report name,Parts\nBy,Bob\nname,price\nA,1\n", 3, "A"),
        ("name,kind,maps to\nuser,table,x\nid,column,label\n", 1, "id"),
        ("name,price\nA,1\nname,cost\nB,2\n", 3, "B"),
        ("name,price\nA,1\nprice,name\n2,B\n", 3, "B"),
    ],
)
def test_two_headers_are_refused_until_a_mapping_picks_one(table, line, last):
    with pytest.raises(BadFile, match="lines 1 and 3"):
        rows(table)
    assert list(labels(table, mapping={"header": line}))[-1] == last


def test_totals_end_a_table_or_a_part_of_it():
    firms = "name,founded\nTotal,1924\nShell,1907\n"
    assert list(labels(firms)) == ["Total", "Shell"] and "Total" in notices(firms)
    assert list(labels("name,price,share\nA,$1,5%\nSubtotal,1 USD,5%\nB,$2,9%\nTotal,$3.00,14%\n")) == ["A", "B"]


@pytest.mark.parametrize(
    ("value", "layout", "shown"),
    [
        (12345678, "000-00-0000", "012-34-5678"),
        (5551234567, r"\(000\)\ 000\-0000", "(555) 123-4567"),
        (7, '"SKU-"000', "SKU-007"),
        (1234.567, '#,##0.00 "kg"', "1234.567 kg"),
        (-3, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\)', "-$3.00"),
        (0.5, "#.00 [$€-407]", "0.50 €"),
        (5, '0"%"', "5%"),
        (2500000, '0.0,,"M"', "2500000"),
        (1500, "0.00E+00", "1500"),
        (1.25, "[h]:mm", "30:00"),
    ],
)
def test_a_number_keeps_what_its_format_adds(value, layout, shown):
    assert values(workbook(Parts=[["name", "a"], ["A", (value, layout)]])) == [shown]


def test_a_merged_cell_counts_for_each_of_its_rows():
    book = openpyxl.load_workbook(io.BytesIO(workbook(Parts=[["name", "kind"], ["A", "tool"], ["B"], ["C"]])))
    book["Parts"].merge_cells("B2:B3")
    book.save(file := io.BytesIO())
    assert values(file.getvalue()) == ["tool", "tool", None]


@pytest.mark.parametrize(
    "first", ['{\n"id": "a",\n"label": "A"\n}', '{"id": "a",\n "label": "A"}', '{"id": "a", "label": "A"}']
)
def test_a_json_array_may_break_its_lines_anywhere(first):
    assert labels(f'[\n{first},\n{{"id": "b",\n"label": "B"}}\n]') == {"a": "A", "b": "B"}


def test_an_empty_store_s_export_is_no_fault():
    assert "empty store" in notices(gzip.compress(b""), name="out/entities.jsonl.gz")


def test_what_rdf_leaves_out_is_said():
    assert "--identifiers" in notices(f'<{WD}Q1> <http://www.wikidata.org/prop/direct/P9999> "abc" .\n')
    assert "Wikimedia" in notices('<https://en.wikipedia.org/wiki/X> <http://e.org/p> "v" .\n')
