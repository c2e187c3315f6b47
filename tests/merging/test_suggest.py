import json
import random
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from claimseal.analysis.sources import as_toml, suggest
from claimseal.analysis.sources.rates import Fit
from claimseal.records.limits import Limits
from claimseal.records.policy_reading import policy_from_toml
from tests.builders import findings, item, says
from tests.merging.sets import approval, merged, sealed

RULE = '[default]\nrules = ["independent_support"]\n'
HONEST = {f"honest{n}": 0.8 for n in range(4)}
COPIERS = {"wire": 0.8, "copy1": "wire", "copy2": "wire"}
UNEQUAL = {"best": 0.95, "poor1": 0.45, "poor2": 0.45, "poor3": 0.45}
CAMPS = {"right1": 0.97, "right2": 0.97, "wrong1": -0.97, "wrong2": -0.97, "wrong3": -0.97}


def said(sources, runs=200, seed=1, values=10):
    """Each run's right answer, and what each source says.

    A source copies the one that it names, or is right at that rate; or at a negative rate, makes the common mistake.
    """
    dice = random.Random(seed)
    for _ in range(runs):
        right, given = dice.randrange(values), {}
        for name, rate in sources.items():
            if isinstance(rate, str):
                given[name] = given[rate]
            else:
                usual = right + (rate < 0)
                given[name] = (usual if dice.random() < abs(rate) else usual + dice.randrange(1, values)) % values
        yield right, given


def history(sources, *, span=lambda source, value: None, page=lambda source, run: source, **options):
    """Each run's envelopes."""
    runs = {}
    for run, (_, given) in enumerate(said(sources, **options)):
        originals = {name: rate if isinstance(rate, str) else name for name, rate in sources.items()}
        items = {name: item(page(name, run), span=span(originals[name], given[name])) for name in sources}
        runs[f"r{run}"] = [findings(f"n{n}", says(given[s], items[s]), run=f"r{run}") for n, s in enumerate(sources)]
    return runs


def version(run_id, envelopes, policy=RULE, at="2025-01-01T00:00:00Z", shadow=False, **seal):
    result = SimpleNamespace(run_id=run_id, shadow=shadow, opened_at=None, published_at=at, candidate_root="root")
    return SimpleNamespace(result=result, sealed=sealed(policy, *envelopes, run_id=run_id, **seal))


def suggested(runs, policy=RULE, **options):
    return suggest((version(run_id, envelopes, policy) for run_id, envelopes in runs.items()), **options)


def share_right(table, sources, values=10, **options):
    """On runs that it has not learned from."""
    later = {"seed": 2, "runs": 100, "values": values}
    answers = (
        merged(table + RULE, *each, run_id=run).answer for run, each in history(sources, **later, **options).items()
    )
    return sum(each.value == right for each, (right, _) in zip(answers, said(sources, **later), strict=True)) / 100


def save(claimseal, sources, known=0):
    runs = list(enumerate(said(sources, runs=80)))
    claim = {"subject": "acme", "predicate": "p", "kind": "primary_quote"}
    rows = (
        claim | {"run_id": f"r{n}", "source": s, "value": str(v)} for n, (_, given) in runs for s, v in given.items()
    )
    claimseal.save("claims.jsonl", *rows)
    Path("policy.toml").write_text(RULE)
    answers = "".join(f"r{n},Acme,p,{right}\n" for n, (right, _) in runs[:known])
    Path("known.csv").write_text("run_id,subject,predicate,value\n" + answers)
    return "sources suggest claims.jsonl --policy policy.toml"


@pytest.mark.parametrize(("sources", "values"), [(UNEQUAL, 10), (UNEQUAL, 4), (HONEST | COPIERS | {"wire": 0.3}, 10)])
def test_the_advice_beats_a_vote_on_later_runs(sources, values):
    table = as_toml(suggested(history(sources, values=values)))
    assert share_right(table, sources, values=values) > share_right("", sources, values=values) + 0.15


@pytest.mark.parametrize("values", [2, 10])
@pytest.mark.parametrize("count", [2, 4])
def test_equal_sources_get_no_weights_so_that_noise_breaks_no_tie(count, values):
    found = suggested(history(dict(list(HONEST.items())[:count]), values=values))
    assert (found.verdict, found.table.weights) == ("no_difference", None)


def test_shared_mistakes_make_a_group():
    assert suggested(history(HONEST | COPIERS)).table.weights.groups == (("copy1", "copy2", "wire"),)


def test_shared_wording_gives_copies_away_even_when_they_are_the_majority():
    runs = history({"honest": 0.8} | COPIERS, span=lambda source, value: f"{source} says {value}")
    assert suggested(runs).table.same_origin == (("copy1", "copy2", "wire"),)


def test_sources_that_are_always_right_keep_their_majority():
    sources = {"good1": 1, "good2": 1, "good3": 1, "poor": 0.2}
    found = suggested(history(sources, runs=400, span=lambda source, value: f"The price is {value}."))
    assert found.table.same_origin == ()
    assert share_right(as_toml(found), sources) == 1


def test_sites_are_weighed_where_their_pages_never_recur():
    def page(source, run):
        return f"https://{source}.example/{run}"

    table = as_toml(suggested(history(UNEQUAL, page=page)))
    assert '"best.example/*" = ' in table
    assert share_right(table, UNEQUAL, page=page) > 0.85


def test_producers_are_weighed_where_all_read_one_document():
    def page(source, run):
        return f"report{run}.pdf"

    runs = history(UNEQUAL, page=page)
    assert "try --by producer" in as_toml(suggested(runs))
    assert share_right(as_toml(suggested(runs, of="producer")), UNEQUAL, page=page) > 0.85


def test_models_are_weighed_by_the_name_in_their_envelopes():
    runs = history(UNEQUAL)
    for envelope in (each for run in runs.values() for each in run):
        envelope["versions"] = envelope["versions"] | {"model": "large" if envelope["candidateId"] == "n0" else "small"}
    names = suggested(runs, of="model").table.weights.predicates["p"].names
    assert names["large"] > 2 * names["small"]


def test_a_run_counts_once_and_a_shadow_run_not_at_all():
    envelopes = history(HONEST, runs=1)["r0"]
    assert suggest([version("r0", envelopes)] * 50 + [version("r1", envelopes, shadow=True)]).questions == 1


def test_two_camps_keep_the_vote_until_known_answers_say_which_is_right(claimseal):
    line = save(claimseal, CAMPS, known=20)
    unsure = claimseal(line).stdout
    assert "cannot tell which of two camps" in unsure
    assert unsure.count('#   run "r') == 20
    assert "weights" not in tomllib.loads(unsure)["sources"]
    taught = claimseal(f"{line} --known known.csv").stdout
    assert "cross-validated" in taught
    assert share_right(taught, CAMPS) > 0.9


@pytest.mark.parametrize("values", [4, 10])
@pytest.mark.parametrize(("best", "winner"), [("right1", 1), ("wrong1", 2), (None, None)])
def test_a_tie_between_camps_goes_by_their_record_on_other_predicates_and_a_majority_stands(best, winner, values):
    other = {name: 0.95 if name == best else 0.5 for name in CAMPS}
    runs = history(CAMPS, runs=100, values=values)
    for run, envelopes in history(other, runs=200, values=values).items():
        for each in envelopes:
            each["claims"][0]["predicate"] = "q"
        runs[f"other-{run}"] = envelopes
    found = suggested(runs)
    assert found.plain_vote == ["p"]
    for predicate in "pq" if best else ():
        names = found.table.weights.predicates[predicate].names
        assert max(names, key=names.get) == best
    tie = says(1, "right1"), says(1, "right2"), says(2, "wrong1"), says(2, "wrong2")
    answer = merged(as_toml(found) + RULE, *tie).answer
    assert (answer.value, answer.reason) == (winner, None if winner else "TIE")
    assert merged(as_toml(found) + RULE, *tie, says(2, "wrong3")).answer.value == 2


def test_weights_of_the_claims_alone_are_advised_if_they_gain_and_corrected_ones_do_not(claimseal, monkeypatch):
    def spoiled(tables, fits, is_used):
        return [Fit(each.weights * 0, each.prior) for each in fits]

    monkeypatch.setattr("claimseal.analysis.sources.suggestions.calibrated", spoiled)
    printed = claimseal(f"{save(claimseal, UNEQUAL, known=40)} --known known.csv").stdout
    assert "weights of the claims alone" in printed
    assert share_right(printed, UNEQUAL) > 0.85


def test_a_policy_that_weights_cannot_better_is_left_as_it_is(claimseal):
    line = save(claimseal, UNEQUAL | {"best": 1}, known=40)
    present = '[sources]\nprimary = ["x/*"]\norigin = "page"\n[sources.weights.names]\nbest = 1000\n'
    Path("policy.toml").write_text(present + RULE)
    printed = claimseal(f"{line} --known known.csv").stdout
    assert "Advice: no change." in printed
    assert policy_from_toml(printed).sources == policy_from_toml(present).sources


def test_approvals_teach_even_once_they_expire_but_not_once_they_are_withdrawn():
    runs, reviewed = history(CAMPS, runs=60), []
    for run, envelopes in list(runs.items())[:20]:
        given = approval(merged(RULE, *envelopes, run_id=run).answer, "n0/c1", expires_at="2025-02-01T00:00:00Z")
        reviewed.append(version(run, envelopes, approvals=(replace(given, run_id=run),)))

    def after(time):
        return suggest([*reviewed, *(version(run, envelopes, at=time) for run, envelopes in runs.items())])

    expired = after("2025-02-01T00:00:01Z")
    assert (expired.approved, expired.verdict) == (20, "weights")
    assert share_right(as_toml(expired), CAMPS) > 0.9
    assert after("2025-01-15T00:00:00Z").approved == 0


@pytest.mark.parametrize(
    ("rows", "status", "message"),
    [
        ("nope,acme,p,1\n", 2, "no known answer matches a question"),
        ("r0,acme,p,1\nr0,acme,p,2\n", 2, "is both"),
        ("r0,acme,p,N/A\n", 2, "cannot be read"),
        ("r0,acme,p,1\nr1,acme,price,1\n", 0, "such as acme price in run r1"),
        ("r0,acme,p,seven\n", 0, "equal no claim's value"),
        ("r0,acme,p,1\n", 0, "the known answers were not used"),
    ],
)
def test_known_answers_that_cannot_be_used_are_named(claimseal, rows, status, message):
    line = save(claimseal, CAMPS)
    Path("known.csv").write_text("run_id,subject,predicate,value\n" + rows)
    assert message in " ".join(claimseal(f"{line} --known known.csv", status).stderr.split())


def test_it_warns_where_no_rule_would_use_the_weights():
    assert "independent_support" in suggested(history(UNEQUAL, runs=40), policy="").warnings[0]


def test_any_source_name_comes_back_from_the_toml():
    name = 'a"]\n[keys]\\ \x1b[2J é\U0001f600'
    found = suggested(history(HONEST | {name: 0.4, "copy": name}))
    assert found.table.weights.groups == ((name, "copy"),)
    assert policy_from_toml(as_toml(found)).sources == found.table
    assert "\x1b" not in as_toml(found)


def test_thousands_of_sources_fit_in_a_policy():
    def page(source, run):
        return source if source in ("best", "poor1") else f"{source}-{run}-{'x' * 250}"

    found = suggested(history(UNEQUAL | {f"poor{n}": 0.5 for n in range(4, 14)}, page=page))
    assert found.sources > 2000
    assert "best" in found.table.weights.predicates["p"].names
    assert len(as_toml(found).encode()) < Limits().record_bytes / 3


def test_the_command_reads_the_journal_on_kafka(pipeline, start_worker):
    start_worker()
    runs = history(HONEST | COPIERS | {"wire": 0.5}, runs=100)
    producers = [{"node": f"n{n}"} for n in range(7)]
    openings = [{"schemaVersion": "run-opened.v1", "runId": run_id, "producers": producers} for run_id in runs]
    pipeline.send(*openings, *(each for run in runs.values() for each in run))
    pipeline.wait("canonical", len(runs))
    printed = json.loads(pipeline.cli("sources", "suggest", "--json").stdout)
    assert printed["table"]["weights"]["groups"] == [["copy1", "copy2", "wire"]]
