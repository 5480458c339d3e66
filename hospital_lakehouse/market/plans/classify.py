"""Find the payer and the plan class in a rate's payer name and plan name.

Both names are searched for the phrases of `payers.toml` and `signs.toml`. The strongest evidence
decides the class, and evidence that disagrees gives `unknown`: a public plan that is taken for a
commercial one would drag down a hospital's commercial price.
"""

import hashlib
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
import tomli

from hospital_lakehouse.market.plans.overrides import (
    ClassOverrides,
    PayerAliases,
    PlanClass,
    PlanName,
)
from source_files.decode import without_accents

PLAN_CLASSES: tuple[PlanClass, ...] = get_args(PlanClass)
RULES_VERSION = 2
"""Raise this when a change to the code below gives a plan another payer or class."""

_FOLDER = Path(__file__).parent
_LONGEST_PHRASE = 12
_RECORD_NUMBER = re.compile(r"\[\d+\]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Plan(NamedTuple):
    payer: str | None
    plan_class: PlanClass


class LargeInsurer(NamedTuple):
    payer: str
    state: str | None
    """None if it is large in every state."""


class Strength(IntEnum):
    """How much a phrase says of the class. Each is a table of `signs.toml`."""

    FILLER = 0
    USUAL = 1
    DOUBT = 2
    PRODUCT = 3
    USERS = 4
    STATED = 5
    CARVE_OUT = 6


class Sign(NamedTuple):
    strength: Strength
    plan_class: PlanClass


class NameClues(NamedTuple):
    """What one payer name or plan name holds."""

    key: str
    phrases: list[str]
    payer_phrases: list[str]
    is_all_known: bool


# What a list of names in `payers.toml` says of the class.
_PAYER_SIGNS = {
    "mixed": Sign(Strength.FILLER, "unknown"),
    "public": Sign(Strength.FILLER, "exchange"),
    "commercial": Sign(Strength.USUAL, "commercial"),
    "doubt": Sign(Strength.DOUBT, "unknown"),
    "medicare": Sign(Strength.PRODUCT, "medicare"),
    "medicaid": Sign(Strength.PRODUCT, "medicaid"),
    "individual": Sign(Strength.PRODUCT, "exchange"),
    "exchange": Sign(Strength.STATED, "exchange"),
    "other": Sign(Strength.CARVE_OUT, "other"),
}


class PlanRules:
    """Our rules, with the user's on top. Most commands need only their digest."""

    def __init__(
        self, payers: PayerAliases | None = None, plan_classes: ClassOverrides | None = None
    ) -> None:
        names = ("payers.toml", "signs.toml", "states.toml")
        self._ours = [tomli.loads((_FOLDER / name).read_text("utf-8")) for name in names]
        self._rules: list[Any] = [*self._ours, payers or {}, plan_classes or {}]
        self.digest = hashlib.sha256(msgspec.json.encode([RULES_VERSION, *self._rules])).hexdigest()

    def classify(
        self, payer_name: str | None, plan_name: str | None, state: str | None = None
    ) -> Plan:
        """`state` is the hospital's, in two letters. Some names mean one plan only within it."""
        return self._classifier.classify(payer_name, plan_name, (state or "").upper())

    def payers_meant(self, name: str) -> list[str]:
        """The payers that a user means by a name: a brand stands for its licensees too."""
        payer = self.classify(name, None).payer
        return [payer, *self._ours[0].get(payer, {}).get("yields_to", [])] if payer else []

    def large_insurers(self) -> list[LargeInsurer]:
        states = self._ours[2]
        leaders = states["regional_leaders"].items()
        return [
            *(LargeInsurer(payer, None) for payer in states["large_insurers"]),
            *(LargeInsurer(payer, state) for payer, where in leaders for state in where),
        ]

    @cached_property
    def _classifier(self) -> "_Classifier":
        return _Classifier(*self._rules)


class _Classifier:
    def __init__(
        self,
        our_payers: dict[str, Any],
        signs: dict[str, Any],
        states: dict[str, Any],
        payers: PayerAliases,
        plan_classes: ClassOverrides,
    ) -> None:
        signs = dict(signs)
        self._respellings = [(re.compile(old), new) for old, new in signs.pop("respellings")]
        self._names: dict[str, NameClues] = {}
        self._payers: dict[str, str] = {}
        self._payers_if_alone: dict[str, str] = {}
        self._yields_to: dict[str, str] = {}
        self._signs: dict[str, Sign] = {}
        self._users_plans: dict[tuple[str, str], PlanClass] = {}
        for payer, entry in our_payers.items():
            self._add_payer(payer, entry)
        for strength, by_class in signs.items():
            for plan_class, phrases in by_class.items():
                sign = Sign(Strength[strength.upper()], plan_class)
                self._signs |= dict.fromkeys(map(self._key, phrases), sign)
        self._users_payers = {
            self._key(name): payer for payer, names in payers.items() for name in (payer, *names)
        }
        self._licensees = {
            (state, self._key(name)): entry["payer"]
            for entry in states["licensees"]
            for state in entry["states"]
            for name in entry["names"]
        }
        self._state_signs = {
            (state, self._key(name)): _PAYER_SIGNS[kind]
            for state, by_kind in states["classes"].items()
            for kind, names in by_kind.items()
            for name in names
        }
        self._add_overrides(plan_classes)

    def classify(self, payer_name: str | None, plan_name: str | None, state: str) -> Plan:
        payer, plan = self._read(payer_name or ""), self._read(plan_name or "")
        alias_of = self._users_payers.get(payer.key)
        # The user's alias of an insurer sells what that insurer sells.
        inherited = self._read(alias_of).phrases if alias_of else []
        # A plan named "Medicare" does not make an unknown insurer Medicare.
        in_plan = [
            phrase for phrase in plan.payer_phrases if payer.is_all_known or phrase in self._payers
        ]
        return Plan(
            alias_of or self._first_payer([*payer.payer_phrases, *in_plan], state),
            self._users_plans.get((payer.key, plan.key))
            or _decide(
                self._signs_of([*payer.phrases, *inherited], state),
                self._signs_of(plan.phrases, state),
            ),
        )

    def _add_payer(self, payer: str, entry: dict[str, list[str]]) -> None:
        for kind, names in entry.items():
            if kind == "yields_to":
                self._yields_to[payer] = names[0]
            elif kind == "alone":
                self._payers_if_alone |= dict.fromkeys(map(self._key, names), payer)
            else:
                keys = list(map(self._key, names))
                self._payers |= dict.fromkeys(keys, payer)
                self._signs |= dict.fromkeys(keys, _PAYER_SIGNS[kind])

    def _add_overrides(self, plan_classes: ClassOverrides) -> None:
        for plan_class, entries in plan_classes.items():
            for entry in entries:
                if isinstance(entry, PlanName):
                    self._users_plans[self._key(entry.payer), self._key(entry.plan)] = plan_class
                else:
                    self._signs[self._key(entry)] = Sign(Strength.USERS, plan_class)

    def _first_payer(self, phrases: list[str], state: str) -> str | None:
        if not phrases:
            return None
        payers = [self._payers.get(phrase) or self._payers_if_alone[phrase] for phrase in phrases]
        licensee = self._yields_to.get(payers[0])
        if licensee in payers:
            return licensee
        return self._licensees.get((state, phrases[0]), payers[0])

    def _signs_of(self, phrases: list[str], state: str) -> list[Sign]:
        signs = [(phrase, self._signs[phrase]) for phrase in phrases if phrase in self._signs]
        return [
            sign
            if sign.strength == Strength.USERS
            else self._state_signs.get((state, phrase), sign)
            for phrase, sign in signs
        ]

    def _read(self, text: str) -> NameClues:
        if text not in self._names:
            words = self._words(text)
            spans = list(self._phrases(words))
            phrases = ["".join(words[start:end]) for start, end in spans]
            payers = [phrase for phrase in phrases if phrase in self._payers]
            known = {place for start, end in spans for place in range(start, end)}
            is_all_known = len(known) == len(words)
            # "United PPO" is UnitedHealthcare, and "United American" is not.
            if phrases and not payers and is_all_known and phrases[0] in self._payers_if_alone:
                payers = phrases[:1]
                alone = self._payers_if_alone[phrases[0]]
                if self._key(alone) != phrases[0]:
                    phrases += self._read(alone).phrases
            self._names[text] = NameClues("".join(words), phrases, payers, is_all_known)
        return self._names[text]

    def _phrases(self, words: list[str]) -> Iterator[tuple[int, int]]:
        """Where the known phrases start and end, but for those inside a longer one."""
        reached = 0
        for start in range(len(words)):
            for end in range(min(len(words), start + _LONGEST_PHRASE), max(start, reached), -1):
                phrase = "".join(words[start:end])
                if phrase in self._signs or phrase in self._payers_if_alone:
                    yield start, end
                    reached = end
                    break

    def _words(self, text: str) -> list[str]:
        spaced = _CAMEL_HUMP.sub(" ", _RECORD_NUMBER.sub(" ", without_accents(text))).casefold()
        for pattern, replacement in self._respellings:
            spaced = pattern.sub(replacement, spaced)
        return re.findall(r"[^\W_]+", spaced)

    def _key(self, text: str) -> str:
        """One spelling for `Health Net`, `HealthNet` and `HEALTHNET`."""
        return "".join(self._words(text))


def _decide(of_payer: list[Sign], of_plan: list[Sign]) -> PlanClass:
    signs = [*of_payer, *of_plan]
    strongest = max((sign.strength for sign in signs), default=Strength.FILLER)
    if strongest == Strength.FILLER:
        return "unknown"
    # A Medicaid insurer may sell a Medicare plan too, so the plan's product outweighs the payer's.
    has_product = strongest == Strength.PRODUCT and strongest in (sign.strength for sign in of_plan)
    deciding = of_plan if has_product else signs
    classes = {sign.plan_class for sign in deciding if sign.strength == strongest}
    is_exchange = any(sign.plan_class == "exchange" for sign in signs)
    if is_exchange and "commercial" in classes and Sign(Strength.USERS, "commercial") not in signs:
        classes = classes - {"commercial"} | {"exchange"}
    if strongest == Strength.STATED and classes == {"medicare", "medicaid"}:
        return "medicare"  # A dual plan, which Medicare pays first.
    return classes.pop() if len(classes) == 1 else "unknown"
