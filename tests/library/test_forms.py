"""Fields that hold more than they seem to score as twins that spell the same out."""

import json
import random
from base64 import b64encode
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

import numpy as np
import pytest

from ranlsh import Model, Table, parse_date, parse_structure

ROWS = 1500


def run(records, labels, **settings):
    model = Model(**settings)
    return model, 100 * np.equal(model.predict_learn(records, labels).labels, labels).mean()


def assert_scores_as(sent, twin, labels):
    assert run(sent, labels)[1] > run(twin, labels)[1] - 3


def parcels(count=ROWS):
    rng = random.Random(0)
    rows = [
        {"kg": round(rng.uniform(0, 3000), 2), "km": rng.randrange(900), "by": rng.choice(MEANS)}
        for _ in range(count)
    ]
    return rows, [row["kg"] > 2200 or (row["km"] < 300 and row["by"] != "air") for row in rows]


def mixed(items):
    items = list(items)
    return random.Random(str(items)).sample(items, len(items))


def joined(row, form, between):
    return between.join(form.format(*pair) for pair in row.items())


MEANS = ["air", "rail", "open sea"]
PACKED = {
    "json": json.dumps,
    "json in json": lambda row: json.dumps({"level": "info", "message": json.dumps(row)}),
    "log line": lambda row: f"INFO [main] shipped {json.dumps(row)}",
    "within a line": lambda row: f"shipped {json.dumps(row)} in time",
    "json twice": lambda row: json.dumps(json.dumps(row)),
    "base64": lambda row: b64encode(json.dumps(row).encode()).decode(),
    "percent signs": lambda row: quote(json.dumps(row)),
    "json in a list": lambda row: [json.dumps(row)],
    "hstore": lambda row: joined(row, '"{}"=>"{}"', ", "),
    "spark": lambda row: f"{{{joined(row, '{} -> {}', ', ')}}}",
    "csv": lambda row: joined(row, "{1}", ","),
    "pipes": lambda row: joined(row, "{1}", "|"),
    "tags with values": lambda row: [f"{k}:{v}" for k, v in mixed(row.items())],
    "python": repr,
    "xml": lambda row: f"<parcel>{joined(row, '<{0}>{1}</{0}>', '')}</parcel>",
    "attributes": lambda row: "<parcel " + joined(row, "{}='{}'", " ") + "/>",
    "query": urlencode,
    "url": lambda row: f"https://example.com/quote?{urlencode(row)}",
    "logfmt": lambda row: joined(row, '{}="{}"', " "),
    "cookie": lambda row: joined(row, "{}={}", "; "),
    "colons": lambda row: joined(row, "{}: {}", ", "),
    "java": lambda row: f"Parcel{{{joined(row, '{}={}', ', ')}}}",
    "tags": lambda row: [{"Key": k, "Value": str(v)} for k, v in mixed(row.items())],
    "typed": lambda row: [
        {"name": k, "value": {type(v).__name__: v}} for k, v in mixed(row.items())
    ],
    "numbered": lambda row: [{"id": 36000 + ord(k[1]), "value": v} for k, v in mixed(row.items())],
    "own words": lambda row: [{"asked": k, "said": v} for k, v in mixed(row.items())],
    "pairs": lambda row: [[k, str(v)] for k, v in mixed(row.items())],
    "list in json": lambda row: json.dumps([{"k": k, "v": v} for k, v in mixed(row.items())]),
}


@pytest.mark.parametrize("form", PACKED)
def test_a_packed_map_scores_as_the_map(form):
    rows, labels = parcels()
    assert_scores_as([{"parcel": PACKED[form](row)} for row in rows], rows, labels)


@pytest.mark.parametrize("form", ["json", "tags"])
def test_a_field_that_appears_later_is_unpacked_too(form):
    rows, labels = parcels(4000)
    sent = [
        {"n": n % 2, "parcel": PACKED[form](r) if n > 600 else None} for n, r in enumerate(rows)
    ]
    model, _ = run(sent[:-300], labels[:-300])
    assert np.equal(model.predict(sent[-300:]).labels, labels[-300:]).mean() > 0.93


def test_lines_without_the_form_are_still_read():
    rows, labels = parcels()
    twin = [row if n % 2 else f"late: {labels[n]}" for n, row in enumerate(rows)]
    lines = [json.dumps(line) if n % 2 else line for n, line in enumerate(twin)]
    assert_scores_as([{"line": line} for line in lines], [{"line": line} for line in twin], labels)


def test_a_list_whose_places_matter_keeps_them():
    rng = random.Random(0)
    games = [
        [{"team": f"t{team}", "rating": rng.random()} for team in rng.sample(range(20), 2)]
        for _ in range(600)
    ]
    labels = [home["rating"] > away["rating"] for home, away in games]
    assert "sides.0.rating" in run([{"sides": game} for game in games], labels)[0].fields


@pytest.mark.parametrize(
    "form", ["[{} {}]", "({}, {})", "{{{},{}}}", "{};{}", "SRID=4326;POINT({} {})", "geo:{},{}"]
)
def test_numbers_in_a_text_score_as_numbers(form):
    points = np.random.default_rng(0).uniform(-5, 5, (ROWS, 2)).round(5)
    labels = (np.hypot(*points.T) < 4).tolist()
    assert_scores_as([{"at": form.format(*point)} for point in points], points, labels)


@pytest.mark.parametrize(
    "spell",
    [
        repr,
        lambda vector: str(list(vector)),
        lambda vector: " ".join(f"{at}:{each}" for at, each in enumerate(vector)),
        lambda vector: b64encode(vector.tobytes()).decode(),
    ],
    ids=["array", "scalars", "sparse", "base64"],
)
def test_a_vector_in_a_text_scores_as_the_vector(spell):
    vectors = np.random.default_rng(0).normal(size=(600, 12)).round(4).astype("<f4")
    labels = (vectors[:, 0] > vectors[:, -1]).tolist()
    assert_scores_as([{"v": spell(each)} for each in vectors], vectors, labels)


def test_tags_that_share_a_name_stay_tags():
    rng = random.Random(0)
    baskets = [rng.sample(range(20), 3) for _ in range(600)]
    labels = [7 in basket or 13 in basket for basket in baskets]
    assert run([{"in": [f"item:{n}" for n in basket]} for basket in baskets], labels)[1] > 90


@pytest.mark.parametrize(
    "spell",
    ["${:,.2f}".format, "{} kg".format, lambda kg: f"{kg:.2f} €".replace(".", ","), "{}%".format],
)
def test_an_amount_with_its_unit_scores_as_the_number(spell):
    rows, labels = parcels()
    assert_scores_as([row | {"kg": spell(row["kg"])} for row in rows], rows, labels)


@pytest.mark.parametrize(
    "form",
    ["172.16.{}.{}", "172.{}.{}.7:443", "[2001:db8:{}::{}]:80", "00:1b:{:02x}:4c:{:02x}:e0"],
)
def test_an_address_scores_as_its_network(form):
    rng = random.Random(0)
    kinds = [rng.random() < 0.5 for _ in range(80)]
    networks = rng.choices(range(80), k=ROWS)
    sent = [{"from": form.format(network, rng.randrange(256))} for network in networks]
    assert_scores_as(sent, [{"from": f"n{n}"} for n in networks], [kinds[n] for n in networks])


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%y", "%m-%d-%Y %H:%M", "%B %d, %Y", "%d-%b-%Y", "%Y%m%d", "%Y%m%d%H%M%S", "%c"],
)
def test_a_date_in_any_spelling_gives_its_weekday(form):
    rng = random.Random(0)
    days = [datetime(2022, 1, 1) + timedelta(hours=rng.randrange(30000)) for _ in range(ROWS)]
    model, accuracy = run([{"on": f"{d:{form}}"} for d in days], [d.weekday() < 2 for d in days])
    assert accuracy > 97
    assert not model.warnings


def test_a_guess_at_the_order_of_day_and_month_is_told_and_then_mended():
    days = [datetime(2026, 3, 2) + timedelta(hours=max(n - 600, 0)) for n in range(4000)]
    records, labels = [{"on": f"{d:%d/%m/%Y}"} for d in days], [d.weekday() < 2 for d in days]
    model, _ = run(records[:600], labels[:600])
    assert "told the day from the month" in model.warnings[0]
    model.learn(records[600:], labels[600:])
    assert not model.warnings
    assert model.predict([{"on": "05/01/2027"}, {"on": "01/05/2027"}]).labels == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tue, 3 Mar 2026 14:05:09 +0100 (CET)", "2026-03-03T14:05:09+01:00"),
        ("Tue Mar 03 14:05:09 PST 2026", "2026-03-03T14:05:09-08:00"),
        ("Tue Mar 03 2026 14:05:09 GMT-0330 (Newfoundland)", "2026-03-03T14:05:09-03:30"),
        ("2026-03-04 14:05:09.25 +0000 UTC", "2026-03-04T14:05:09.250000+00:00"),
        ("2026-03-04T14:05:09+01:00[Europe/Paris]", "2026-03-04T14:05:09+01:00"),
        ("2026/3/4 2:05", "2026-03-04T02:05:00"),
        ("March 4th, 2026 at 12:05 a.m.", "2026-03-04T00:05:00"),
        ("04.03.69 14:05", "1969-03-04T14:05:00"),
        ("04-MAR-26 02.05.09.500000 PM", "2026-03-04T14:05:09.500000"),
        ("2026:03:04 14:05:09", "2026-03-04T14:05:09"),
        ("2026年3月4日 14:05", "2026-03-04T14:05:00"),
        ("/Date(1772633109000+0100)/", "2026-03-04T15:05:09+01:00"),
        ("4. März 2026", "2026-03-04T00:00:00"),
        ("4 de enero de 2026", "2026-01-04T00:00:00"),
        ("20260304140509.500", "2026-03-04T14:05:09.500000"),
        *[(text, None) for text in ("1.2.3", "March 2026", "Mar 4 14:05:09", "31/31/2026", "")],
    ],
)
def test_dates_are_parsed(text, expected):
    date = parse_date(text, day_first=True)
    assert (date and date.isoformat()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Note: call me back, please",
        "<p>a <b>page</b></p>",
        '<td class="a" width="3">a<br><td class="b">page',
        '<!DOCTYPE a [<!ENTITY b "c">]><a><d>&b;</d></a>',
        "[" * 100_000 + "]",
        "a=b" + " " * 100_000,
    ],
    ids=range(6),
)
def test_other_text_has_no_structure(text):
    assert parse_structure(text) is None


def tickets(count=ROWS):
    rng = random.Random(0)
    desks = rng.choices(range(4), k=count)
    texts = [
        " ".join(
            mixed([*rng.choices(WORDS[:200], k=10), *rng.choices(WORDS[200 + d : 240 : 4], k=2)])
        )
        for d in desks
    ]
    return texts, desks


_rng = random.Random(1)
WORDS = ["".join(_rng.choices("aeioubdgklmnprst", k=6)) for _ in range(2000)]
NOTICES = [" ".join(WORDS[start : start + 120]) for start in range(300, 900, 120)]
STYLE = "".join(f".k{n} {{ width: {n}px }}\n" for n in range(400))
DRESSED = {
    "footer": lambda text, n: f"{text}\n--\n{NOTICES[0]}",
    "short footer": lambda text, n: f"{text}\n{NOTICES[0][:70]}",
    "five footers": lambda text, n: f"{text} {NOTICES[n % 5]}",
    "long header": lambda text, n: f"{' '.join(WORDS[1000:])} {text}",
    "form letter": lambda text, n: f"{NOTICES[1]} {n % 9} {NOTICES[2]} {text} {NOTICES[3]}",
    "page": lambda text, n: f"<style>{STYLE}</style><td class='k{n}'>{text}<br>{NOTICES[0]}</td>",
    "styled cells": lambda text, n: "".join(f"<td width={n} id=c>{w}</td>" for w in text.split()),
    "some pages": lambda text, n: f"<style>{STYLE}</style><p>{text}" if n % 3 else text,
}


@pytest.mark.parametrize("kind", DRESSED)
def test_text_scores_as_it_would_without_boilerplate_and_markup(kind):
    texts, desks = tickets()
    sent = [{"body": DRESSED[kind](text, n)} for n, text in enumerate(texts)]
    assert_scores_as(sent, [{"body": text} for text in texts], desks)


def test_boilerplate_that_comes_later_is_cut():
    texts, desks = tickets()
    sent = [{"body": f"{text} {NOTICES[0]}" if n > 600 else text} for n, text in enumerate(texts)]
    assert run(sent[:600], desks[:600])[0].fields == {"body": "text"}
    assert run(sent, desks)[0].fields == {"body": "text (boilerplate is cut)"}


def test_the_word_that_tells_two_form_letters_apart_stays():
    texts, _ = tickets()
    labels = random.Random(0).choices(["granted", "refused"], k=len(texts))
    sent = [
        {"body": f"{t} {NOTICES[0]} {y} {NOTICES[1]}"} for t, y in zip(texts, labels, strict=True)
    ]
    assert run(sent, labels)[1] > 95


def test_the_end_of_a_long_text_is_read():
    rng = random.Random(0)
    labels = rng.choices(["granted", "refused"], k=600)
    sent = [{"body": " ".join([*rng.choices(WORDS[:30], k=900), label])} for label in labels]
    assert run(sent, labels)[1] > 90


def test_batches_and_restarts_change_nothing():
    (rows, labels), (texts, _) = parcels(1100), tickets(1100)
    records = [
        {
            "parcel": json.dumps(row),
            "on": f"{n // 60 + 1}/2/2026",
            "body": f"{text} {NOTICES[n // 600]}",
        }
        for n, (row, text) in enumerate(zip(rows, texts, strict=True))
    ]
    records[700]["body"] = "n/a"
    whole, parted = Model(), Model()
    whole.learn(Table({name: [each[name] for each in records] for name in records[0]}), labels)
    for start in range(0, len(records), 77):
        parted.learn(records[start : start + 77], labels[start : start + 77])
        parted = Model.from_bytes(parted.to_bytes())
    assert parted.to_bytes() == whole.to_bytes()


def test_reasons_name_what_was_unpacked():
    rows, labels = parcels()
    model, _ = run([{"log": json.dumps(row)} for row in rows], labels)
    reason = model.explain({"log": '{"kg": 2900, "km": 700, "by": "air"}'}).reasons[0]
    assert (reason.field, reason.value) == ("log.kg", 2900)


def test_a_declared_field_is_not_unpacked():
    rows, labels = parcels(200)
    model, _ = run([{"log": json.dumps(row)} for row in rows], labels, types={"log": "text"})
    assert set(model.fields) == {"log"}


def test_labels_that_differ_in_case_spaces_or_zeros_are_one_class():
    labels = ["On time", "on  time ", "ON TIME", 250, "250.00", "250.1", "250.10", "a", "A"]
    model, _ = run([[n] for n in range(len(labels))], labels)
    assert model.classes == ("On time", 250, "250.1", "250.10", "a", "A")
    assert "'on  time' is taken for 'On time'" in model.warnings[0]


def test_labels_that_are_declared_categorical_stay_as_they_are_spelled():
    labels = ["Aa", "AA", "250", "250.0"]
    model, _ = run([[n] for n in range(2)], labels[:2], types={"@label": "categorical"})
    model = Model.from_bytes(model.to_bytes())
    model.learn([[2], [3]], labels[2:])
    assert model.classes == tuple(labels)
