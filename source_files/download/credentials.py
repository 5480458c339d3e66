"""Taking the secrets out of a URL, before it is stored or shown."""

import re
from collections.abc import Callable
from hashlib import blake2b
from urllib.parse import quote, unquote

REDACTED = "REDACTED"

# The first form is a password with an unescaped `/`, `?` or `#`, which stands where a port would.
_USER_AND_PASSWORD = re.compile(
    r"^(\s*[\w+]+://)(?:[^/?#:\[]*:(?!\d*[/?#])[^/?#@]*[/?#].*|[^/?#]*)@"
)
# A link inside a link, as mail filters wrap them, has its `?`, `&` and `=` escaped.
_SECRET_PARAMETER = re.compile(
    r"""(?P<start> [?&;\#] | %3F | %26 )
    (?P<name> (?: [\w$.\[-] | %24 ){0,40}?
        (?: token | secret | signature | passw(?:or)?d | credentials? | hmac | jwt | authorization
          | (?: api | access | auth | app | account | private | subscription | user ) key (?:id)?
          | resourcekey | rlkey | sess(?:ion)?_?id | tempauth | access_?code
          | (?: (?<![a-z]) | (?<=%3F) )
            (?: sig | sign | key | auth | pass | pwd | sas | ticket | hdnts ) )
        _{0,2} \]?
        # Azure Functions and OAuth send a secret as `code`, where a data API sends a short one.
      | code (?= = [^&\#\s]{20} ) )
    (?: (?P<equals> = ) [^&\#\s]+ | (?P<escaped> %3D ) (?: (?!%26) [^&\#\s] )+ )""",
    re.IGNORECASE | re.VERBOSE,
)
# What else a cloud store changes each time that it signs a link.
_SIGNING_PARAMETER = re.compile(
    r"(?<=[?&])(x-(?:amz|goog)-[\w-]+|expires|exp|policy|se|st|sk[te])=[^&#\s]+", re.IGNORECASE
)
# Any other name with a word that suggests a secret.
_SUSPECT_NAME = re.compile(
    r"""(?<!mon)(?<!don)(?<!tur)(?<!hoc)key(?!word) | secret(?!ar) | token | credential | signature
      | passw | passcode | passphrase | pwd | contrase | auth(?!or) | session | jwt | hmac
      | (?:app|client|access|consumer)[_.-]?id | api[_.-]?code
      | (?<![a-z])(?:pw|pass|pin)(?![a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
_PARAMETER = re.compile(r"(?<=[?&;#])(?:(?P<name>[^=&;#?/]*)=)?(?P<value>[^&#?\s]+)")
_WEB_PATH = re.compile(r"^\s*https?://[^/?#]*(?P<path>[^?#]*)", re.IGNORECASE)
# The extension stays, since it tells the file's format.
_PATH_SEGMENT = re.compile(r"(?<=/)[^/]{16,}?(?=(?:\.[a-zA-Z]\w{1,6}){0,2}(?:/|$))")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# In prose or in JSON, without the punctuation that follows it.
_LINK = re.compile(r"""(?<![\w+])[\w+]+://[^\s<>"\\]*[^\s<>"\\.,:;)']""")


def unsigned(url: str) -> str:
    """The URL without its password and signature, so that a link signed anew comes out the same.

    Identities and stored state are keyed by this, so its rules must never change. It may still
    hold a secret: store or show only a digest of it.
    """
    public = _USER_AND_PASSWORD.sub(r"\1", url)
    public = _SECRET_PARAMETER.sub(rf"\g<start>\g<name>\g<equals>\g<escaped>{REDACTED}", public)
    return _SIGNING_PARAMETER.sub(rf"\1={REDACTED}", public) if REDACTED in public else public


def without_credentials(url: str) -> str:
    """The URL to store or show, with `REDACTED` for whatever may be a secret.

    Other parameters stay, since they may be all that tells two files apart.
    """
    public = unsigned(url)
    if found := _WEB_PATH.match(public):
        path = _PATH_SEGMENT.sub(lambda segment: _unless_random(segment[0]), found["path"])
        public = public[: found.start("path")] + path + public[found.end() :]
    return _PARAMETER.sub(_public_parameter, public)


def with_public_links(text: str, public: Callable[[str], str] = without_credentials) -> str:
    """Any text, such as a title, with the credentials taken out of each URL in it."""
    return _LINK.sub(lambda link: public(link[0]), text) if "://" in text else text


def _public_parameter(parameter: re.Match[str]) -> str:
    name, value = parameter["name"], parameter["value"]
    if name is None:
        return value if "=" in value else _unless_random(value)
    if _SUSPECT_NAME.search(name):
        return f"{name}={REDACTED}"
    if "://" in (link := unquote(value)):  # A link inside a link.
        public = without_credentials(link)
        return parameter[0] if public == link else f"{name}={quote(public, safe='')}"
    return f"{name}={_unless_random(value)}"


def _unless_random(text: str) -> str:
    """A random value may be a file's id too, so a short digest keeps two such links apart."""
    if text.startswith(REDACTED) or not _looks_random(_UUID.sub("", unquote(text))):
        return text
    return f"{REDACTED}-{blake2b(text.encode(errors='replace'), digest_size=4).hexdigest()}"


def _looks_random(text: str) -> bool:
    """What people write is mostly words and numbers. A key is a long jumble of characters."""
    runs = re.findall(r"[A-Za-z0-9]{16,}", text)
    for run in runs:
        is_hex = re.fullmatch(r"[0-9a-fA-F]+", run) and not run.isdecimal()
        if is_hex or len(re.findall(r"[0-9]+", run)) > 3:
            return True
    if len(text) >= 20 and len(re.findall(r"[a-z][0-9]*[A-Z]", text)) >= 3:
        runs.append(text)  # Base64 has punctuation, which breaks up its runs.
    return any(_readable_share(run) < 0.65 for run in runs)


def _readable_share(text: str) -> float:
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text)
    readable = (piece for piece in pieces if len(piece) >= 3 and _is_word_or_number(piece.lower()))
    return sum(map(len, readable)) / max(1, sum(map(len, pieces)))


def _is_word_or_number(piece: str) -> bool:
    if piece.isdecimal():
        return len(piece) >= 4
    vowels = sum(map(piece.count, "aeiouy"))
    return 5 * vowels >= len(piece) and not re.search(r"[^aeiouy]{5}|q(?!u)|[jvz][^aeiouy]", piece)
