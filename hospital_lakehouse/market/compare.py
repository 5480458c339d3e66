"""What does this cost there? The main path: choose files, find the code, filter, compute."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from catalog_layout.engine import list_literal, literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market import search
from hospital_lakehouse.market.funnel import TOTAL_FATES, Step, funnel
from hospital_lakehouse.market.index import Pack, Progress, choose_files, indexed, prices_sql
from hospital_lakehouse.market.payers import Aliases, alias_sql
from hospital_lakehouse.market.workspace import Record, Workspace, open_workspace
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

MAX_WORDS = 100

_ORDER = "setting, billing_class, modifiers, drug_unit, publisher_id, price_type"


@dataclass(frozen=True)
class Question:
    code_or_words: str
    payers: Sequence[str] = ()
    setting: str | None = None
    states: Sequence[str] = ()
    publishers: Sequence[str] = ()

    def __post_init__(self) -> None:
        for typed in (self.code_or_words, *self.payers):
            if not (typed.strip() and "".join(typed.split()).isprintable()):
                raise HospitalError(f"{typed!r} is not a code, words or a payer's name.")
        if len(self.code_or_words.split()) > MAX_WORDS:
            raise HospitalError(f"A search is limited to {MAX_WORDS} words.")


@dataclass(frozen=True)
class Comparison:
    code_key: str
    prices: list[Record]
    """Rows of `price_comparison`."""
    ambiguous: list[Record]
    """The contracts that were left out for having several amounts."""
    funnel: list[Step]


@dataclass
class Answer:
    question: Question
    comparisons: list[Comparison] = field(default_factory=list)
    """More than one where a bare number is a code in several code sets."""
    other_matches: list[Record] = field(default_factory=list)
    """Further codes that the words describe."""
    payer_names: list[str] = field(default_factory=list)
    """The published names that the payer filter took."""
    other_payer_names: list[str] = field(default_factory=list)


def compare(
    lake: Lake, question: Question, aliases: Aliases, progress: Progress = lambda *_: None
) -> Answer:
    """`progress` is called while runs are added to the price index."""
    everyone = current(registered_runs(lake.catalog))
    runs = _chosen_runs(everyone, question)
    listing = indexed(lake, runs, everyone.values(), progress)
    files = listing.files_of(runs)
    if states := {state.strip().upper() for state in question.states}:
        known = ", ".join(sorted({file.state for file in files if file.state})) or "no state"
        if not (files := [file for file in files if file.state in states]):
            raise HospitalError(f"No hospital is in that state. The files name {known}.")
    answer = Answer(question)
    with open_workspace(lake) as workspace:
        workspace.read([everyone[file.publisher_id] for file in files])
        choose_files(workspace, files)
        _find_prices(workspace, listing.packs_with(files), answer)
        if question.payers:
            _match_payers(workspace, aliases, answer)
        answer.comparisons = _compute(workspace, answer)
    return answer


def _chosen_runs(everyone: dict[str, Run], question: Question) -> list[Run]:
    if unknown := sorted(set(question.publishers) - everyone.keys()):
        raise HospitalError(f"No file has been loaded for {', '.join(unknown)}.")
    if not everyone:
        raise HospitalError("No file has been loaded yet. See `civiclake hospital ingest`.")
    return [everyone[name] for name in dict.fromkeys(question.publishers or everyone)]


def _find_prices(workspace: Workspace, packs: Sequence[Pack], answer: Answer) -> None:
    """Fill `found_price`: for a shared code, or else a hospital's own, or else by description."""
    typed = answer.question.code_or_words

    def found(keys: Sequence[str]) -> bool:
        if not keys:
            return False
        among = f"code_key IN {list_literal(keys)}"
        if any("@" in key for key in keys):  # A local code is not in the index.
            keyed = (
                f"SELECT DISTINCT item_id, code_key, code_modifiers FROM keyed_code WHERE {among}"
            )
            workspace.keep("item_code", keyed)
            workspace.keep("found_price", "FROM stated_price")
        else:
            workspace.keep("found_price", prices_sql(workspace, packs, among))
        return bool(workspace.records("FROM found_price LIMIT 1"))

    if found(search.shared_keys(workspace, typed)) or found(search.local_keys(workspace, typed)):
        return
    matches = search.described(workspace, typed)
    for place, match in enumerate(matches):
        if found([match["code_key"]]):
            answer.other_matches = matches[place + 1 :]
            return
    similar = search.similar(workspace, packs, typed)
    hint = f"Codes like it: {', '.join(similar)}." if similar else "Try fewer or shorter words."
    raise HospitalError(f"No price has {typed!r} as its code or in its description. {hint}")


def _match_payers(workspace: Workspace, aliases: Aliases, answer: Answer) -> None:
    """A name that has an alias stands for all names of that payer, and any other for itself."""
    asked = answer.question.payers
    rows = workspace.records("SELECT DISTINCT payer_name FROM found_price")
    published = sorted(row["payer_name"] for row in rows if row["payer_name"] is not None)
    workspace.given["payer_alias"] = alias_sql(aliases)
    workspace.given["payer_spelling"] = (
        f"SELECT unnest({list_literal([*asked, *published])}) AS payer_name"
    )
    payer_of = {
        row["payer_name"]: row["payer"] or row["key"]
        for row in workspace.records("FROM named_payer")
    }
    wanted = {payer_of[name] for name in asked}
    for name in published:
        (answer.payer_names if payer_of[name] in wanted else answer.other_payer_names).append(name)


def _compute(workspace: Workspace, answer: Answer) -> list[Comparison]:
    question = answer.question
    of_payer = "true"
    if question.payers:
        of_payer = f"(payer_name IS NULL OR payer_name IN {list_literal(answer.payer_names)})"
    settings = list_literal([question.setting] if question.setting else ["inpatient", "outpatient"])
    in_setting = f"(setting = 'both' OR setting IN {settings})"
    counts = workspace.records(
        f"SELECT code_key, count(payer_name) AS stated, "
        f"count(payer_name) FILTER (NOT {of_payer}) AS other_payers, "
        f"count(payer_name) FILTER ({of_payer} AND NOT {in_setting}) AS other_setting "
        "FROM found_price GROUP BY code_key ORDER BY count(DISTINCT run_id) DESC, code_key"
    )
    workspace.given["stated_price"] = f"FROM found_price WHERE {of_payer}"
    workspace.keep("contract", f"FROM contract WHERE setting IN {settings}")
    workspace.keep("hospital_price")
    workspace.keep("price_comparison")
    return [_comparison(workspace, question, count) for count in counts]


def _comparison(workspace: Workspace, question: Question, count: Record) -> Comparison:
    code_key = count["code_key"]
    of_code = f"WHERE code_key = {literal(code_key)}"
    prices = workspace.records(f"FROM price_comparison {of_code} ORDER BY {_ORDER}")
    ambiguous = workspace.records(f"FROM ambiguous_contract {of_code} ORDER BY ALL")
    filters = {"other_payers": question.payers, "other_setting": question.setting}
    changes = {rule: -count[rule] for rule, is_on in filters.items() if is_on}
    [fates] = workspace.records(f"SELECT {TOTAL_FATES} FROM rate_fate {of_code}")
    return Comparison(code_key, prices, ambiguous, funnel(count["stated"], changes, fates))
