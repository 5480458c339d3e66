"""Taking the secrets out of a URL, before it is stored or shown."""

import re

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
# In prose or in JSON, without the punctuation that follows it.
_LINK = re.compile(r"""(?<![\w+])[\w+]+://[^\s<>"\\]*[^\s<>"\\.,:;)']""")


def without_credentials(url: str) -> str:
    """The URL without its user and password, and with `REDACTED` for each secret parameter.

    The other parameters stay, since they may be all that tells two files apart. A link that
    is signed anew comes out the same.
    """
    public = _USER_AND_PASSWORD.sub(r"\1", url)
    public = _SECRET_PARAMETER.sub(rf"\g<start>\g<name>\g<equals>\g<escaped>{REDACTED}", public)
    return _SIGNING_PARAMETER.sub(rf"\1={REDACTED}", public) if REDACTED in public else public


def with_public_links(text: str) -> str:
    """Any text, such as a title, with the credentials taken out of each URL in it."""
    if "://" not in text:
        return text
    return _LINK.sub(lambda link: without_credentials(link[0]), text)
