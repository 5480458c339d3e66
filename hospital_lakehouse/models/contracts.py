"""Turn what a model's header declares into rules that SQL can check.

A contract is one or more rules of the same name. A rule with a `field` is the publisher's to
keep: the cell or row that breaks it goes to `rejected_row`. Any other is ours, and fails the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

DECLARED_TYPES = "declared_types"
COUNTS_RECONCILE = "counts_reconcile"
ORDINALS_GAPLESS = "ordinals_gapless"


class Rule(msgspec.Struct, frozen=True):
    contract: str
    says: str
    holds: str = ""
    """A condition on each row."""
    breaches: str = ""
    """Or a query that must give no rows."""
    field: str = ""
    alone_if: str = ""
    """A condition on a row that breaks the rule: the cell then becomes NULL, and the row stays."""
    reported_as: str = "rows_rejected"
    """The finding under which rows that it rejects are counted."""
    spans_batches: bool = False
    """Checked once, on the written files."""

    def breaching_rows(self, model: str) -> str:
        return self.breaches or f"SELECT * FROM {model} WHERE ({self.holds}) IS NOT TRUE"

    @property
    def breach_count(self) -> str:
        """An aggregate over the model, so that one scan checks all of its rules."""
        if self.breaches:
            return f"(SELECT count(*) FROM ({self.breaches}))"
        return f"count_if(({self.holds}) IS NOT TRUE)"


def declared_rules(name: str, terms: Mapping[str, Any]) -> Iterator[Rule]:
    """The rules of one `[contracts.<name>]` section."""
    field, alone_if = terms.get("rejects", ""), terms.get("alone_if", "")
    if "positive" in terms:
        for amount in terms["positive"]:
            says = "must be a positive number"
            yield Rule(name, says, f"coalesce({amount} > 0, true)", field=amount, alone_if=alone_if)
    elif "one_of" in terms:
        accepted = ", ".join(f"'{value}'" for value in terms["one_of"])
        holds = f"coalesce({field} IN ({accepted}), NOT {terms.get('required', 'false')})"
        says = f"must be one of {', '.join(terms['one_of'])}"
        yield Rule(name, says, holds, field=field, alone_if=alone_if)
    elif "required" in terms:
        holds = f"{field} IS NOT NULL OR NOT {terms['required']}"
        yield Rule(name, "must be stated", holds, field=field)
    else:
        others = {term: value for term, value in terms.items() if term != "rejects"}
        yield Rule(name, field=field, **others)


def well_formed() -> Rule:
    """Readers say in `malformed` what kept them from reading a row whole."""
    says = "The row has the shape that CMS's template gives it."
    return Rule("well_formed", says, "malformed IS NULL", field="malformed")


def parent_exists(parent: str, key: str) -> Rule:
    says = f"Each row's parent is in {parent}."
    return Rule("parent_exists", says, f"hash({key}) IN (SELECT hash({key}) FROM {parent})")


def ordinals_gapless(model: str, ordinals: Sequence[str]) -> Rule:
    """With its rejected rows, each parent's children are numbered 0, 1, 2 and so on."""
    *parent, own = ordinals
    says = f"{own} counts from 0 without a gap or a repeat, rejected rows included."
    # Over 0 to n - 1, the sum of hash(k + 1) - hash(k) telescopes to hash(n) - hash(0). A gap or
    # a repeat breaks that, and it takes half the time of counting distinct ordinals.
    steps = f"coalesce(sum(hash({own} + 1)) - sum(hash({own})), 0)"
    misnumbered = f"{steps} <> hash(count(*))::HUGEINT - hash(0::BIGINT)"
    if parent:
        breaches = f"SELECT {', '.join(parent)} FROM {model} GROUP BY ALL HAVING {misnumbered}"
        return Rule(ORDINALS_GAPLESS, says, breaches=breaches)
    rejected = f"SELECT ordinal FROM rejection WHERE model = '{model}' AND field IS NULL"
    rows = f"SELECT {own} FROM {model} UNION ALL {rejected}"
    breaches = f"SELECT count(*) AS rows FROM ({rows}) HAVING {misnumbered}"
    return Rule(ORDINALS_GAPLESS, says, breaches=breaches, spans_batches=True)
