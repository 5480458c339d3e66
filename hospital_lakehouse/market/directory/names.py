"""Hospitals' names: how to capitalize them, and which of their words tell them apart."""

import re
import unicodedata
from collections.abc import Iterable

from hospital_lakehouse.market.directory.ccns import (
    CHILDRENS,
    LONG_TERM,
    PSYCHIATRIC,
    REHABILITATION,
)
from source_files.decode import without_accents

# Words that the rules below would get wrong. One without a vowel is taken for initials.
_IRREGULAR = """
    ACH ACMH AFB AHMC AHN AHS AMC AMG ARH BCA BSA CAH CAMC CHI CHRISTUS DBA EAMC ECU ER HCA HIMA IHS
    II III IU LIJ LSU MUSC NE NY NYC NYU OHSU OSF OU PAM PIH PO SE SUNY UAB UAMS UC UCF UCH
    UCI UCLA UCSD UCSF UF UH UHHS UHS UK UM UMC UMD UNC UNM UPHS UPMC UPR US USA USC USD USMD UT
    UTMB UVA UW VA VAMC VCU WCA WVU
    AdventHealth AllianceHealth AnMed AtlantiCare BayCare BronxCare CalvertHealth CentraCare DeKalb
    EvergreenHealth FirstHealth HonorHealth LaGrange LincolnHealth MaineGeneral MaineHealth
    MarinHealth MedStar MemorialCare MercyOne MetroHealth MultiCare MyMichigan OhioHealth
    PeaceHealth ProMedica ThedaCare TidalHealth TriStar UCHealth UChicago UMass UnityPoint UofL
    WakeMed WellSpan WhidbeyHealth
    Blvd Ctr Dr Ft Hlth Hsp Jct Jr Ln Mt Pl Rd Sq Sr St Svcs
"""
_SPELLINGS = {word.upper(): word for word in _IRREGULAR.split()}
_SMALL_WORDS = {"and", "at", "by", "for", "in", "of", "on", "the"}
_WORD = re.compile(r"[^\W_]+(?:['’][sS]\b)?")
_LEGAL_ENDING = re.compile(r"([ ,]+(inc|llc|l\.l\.c|llp|lp|ltd|pllc|the)\.?)+$", re.IGNORECASE)

_IN_MANY_NAMES = """
    campus center centre ctr co community corp corporation county dba district general health
    healthcare hlth hosp hospital hospitals inc llc lp main med medical regional s saint services st
    system systems
"""
_COMMON_WORDS = {*_SMALL_WORDS, *_IN_MANY_NAMES.split()}
_SPECIALTIES = {
    REHABILITATION: re.compile(r"rehab|encompass", re.IGNORECASE),
    LONG_TERM: re.compile(
        r"long.term|ltac|specialty|kindred|(continu\w+|extended|restorative) ?care", re.IGNORECASE
    ),
    PSYCHIATRIC: re.compile(r"psych|behavio|mental", re.IGNORECASE),
    CHILDRENS: re.compile(r"child|pediatric", re.IGNORECASE),
}


def normal_case(text: str, spelled_in: Iterable[str] = ()) -> str:
    """`UCSF MEDICAL CENTER` and `Ucsf Medical Center` are both `UCSF Medical Center`.

    A word keeps any inner capitals that it has in `spelled_in`, such as the hospital's own file.
    """
    own = {
        word.upper(): word
        for name in (*spelled_in, text)
        if re.search(r"[A-Z][a-z]", name)
        for word in _WORD.findall(name)
        if not word[1:].islower() and not (word.isupper() and len(word) > 5)
    }

    def spell(match: re.Match[str]) -> str:
        word = match[0].upper()
        if match.start() and word.lower() in _SMALL_WORDS:
            return word.lower()
        if known := own.get(word) or _SPELLINGS.get(word):
            return known
        if word[0].isdigit():
            return word.lower() if word.endswith(("ST", "ND", "RD", "TH")) else word
        if not re.search("[AEIOUY]", without_accents(word)):
            return word
        return f"Mc{word[2:].capitalize()}" if word.startswith("MC") else word.capitalize()

    return _WORD.sub(spell, " ".join(unicodedata.normalize("NFC", text).split()))


def display_name(name: str, spelled_in: Iterable[str] = ()) -> str:
    return normal_case(_LEGAL_ENDING.sub("", name.strip()) or name, spelled_in)


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub("['’]", "", without_accents(text).lower()))


def distinctive_words(name: str) -> set[str]:
    """Without a final s, so that `St. Mary's` and `Saint Mary` have the same."""
    return {word.removesuffix("s") for word in words_of(name) if word not in _COMMON_WORDS}


def specialties(name: str) -> set[str]:
    """The types of hospital, other than general ones, that a name speaks of."""
    return {kind for kind, pattern in _SPECIALTIES.items() if pattern.search(name)}
