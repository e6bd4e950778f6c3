"""Keep known secrets out of events, prompts, replies and logs."""

import json
import logging
import re
from bisect import bisect_left

MASK = "[redacted]"
# Local model servers take made-up keys such as "ollama"; masking those would garble ordinary text.
SHORTEST_SECRET = 12
HARMLESS_START = 3  # characters of a secret that a stream may let out before it is recognised
LOOKS_SECRET = re.compile(
    r"""-----BEGIN[A-Z ]{0,30}PRIVATE\ KEY-----(?:\s*[\w+/=:,-]{16,})*(?:[\s\w+/=]{0,80}-----END[A-Z ]{0,30}-----)?
    | (?<![\w-]) (?: (?:sk|xox[abprs]|glpat)- | (?:gh[pousr]|github_pat|[sr]k_live|hf|npm|oct|fwx)_ | AIza )
        (?=[\w-]{0,99}[0-9A-Z]) [\w-]{20,}
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | (?<![\w-]) eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}
    """,
    re.VERBOSE,
)
PASSWORD_IN_ADDRESS = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)")


class Redactor:
    """The server's secrets are masked everywhere, and a person's own only in the sessions that have held them.

    Otherwise anyone could garble everyone's text, by storing a common word as a secret.
    """

    def __init__(self) -> None:
        self._secrets: dict[str | None, tuple[str, ...]] = {None: ()}
        self._holders: dict[str, str] = {}

    def learn(self, secret: str, owner: str | None = None) -> None:
        """Mask each line of `secret` from now on, both as it is and as JSON would quote it."""
        lines = [line.strip() for line in secret.splitlines() if not line.startswith("-----")]
        if secret.lstrip().startswith("{"):  # a login file: its tokens are the secrets, not its field names
            lines = re.findall(r'"([^"\s\\]{32,})"', secret)
        forms = {
            form for line in lines if len(line) >= SHORTEST_SECRET for form in (line, _compact(line)[1:-1])
        }
        self._secrets[owner] = tuple(sorted(forms.union(self._secrets.get(owner, ())), key=len, reverse=True))

    def forget(self, expired: str) -> None:
        """Stop masking a token of the server's that no longer opens anything."""
        self._secrets[None] = tuple(secret for secret in self._secrets[None] if secret != expired)

    def entrust(self, stream_id: str, owner: str) -> None:
        self._holders[stream_id] = owner

    def secrets_in(self, stream_id: str | None) -> tuple[str, ...]:
        owner = self._holders.get(stream_id or "")
        return self._secrets[None] + (self._secrets.get(owner, ()) if owner else ())

    def redact(self, text: str, stream_id: str | None = None) -> str:
        for secret in self.secrets_in(stream_id):
            text = text.replace(secret, MASK)
        return text

    def as_json(self, value: object, stream_id: str | None = None) -> str:
        """Only string values are masked, so that no secret can change the shape."""
        text = _compact(value)
        if any(secret in text for secret in self.secrets_in(stream_id)):
            return _compact(self._masked(value, stream_id))
        return text

    def _masked(self, value: object, stream_id: str | None) -> object:
        if isinstance(value, dict):
            return {name: self._masked(item, stream_id) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item, stream_id) for item in value]
        return self.redact(value, stream_id) if isinstance(value, str) else value


class PieceByPiece:
    """Redacts text that comes in pieces, across which a secret is usually split."""

    def __init__(self, redactor: Redactor, stream_id: str) -> None:
        self._redactor = redactor
        self._stream_id = stream_id
        self._shown = ""  # the last characters let out
        self._held = ""

    def feed(self, piece: str, *, last: bool = False) -> str:
        """What can be shown now. An ending that may be the start of a secret waits for the next piece."""
        text = self._redactor.redact(self._shown + self._held + piece, self._stream_id)
        start = max(size for size in range(len(self._shown) + 1) if text.startswith(self._shown[:size]))
        end = len(text) if last else max(start, self._suspect_from(text))
        self._shown, self._held = text[:end][-HARMLESS_START:], text[end:]
        return text[start:end]

    def _suspect_from(self, text: str) -> int:
        secrets = sorted(self._redactor.secrets_in(self._stream_id))
        longest = max(map(len, secrets), default=0)
        for index in range(max(0, len(text) - longest), len(text) - HARMLESS_START):
            place = bisect_left(secrets, ending := text[index:])
            if place < len(secrets) and secrets[place].startswith(ending):
                return index
        return len(text)


class RedactingFormatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor.redact(super().format(record))


def mask_lookalikes(text: str) -> str:
    """For text that travels beyond its session: mask what has the shape of a credential, known to us or not."""
    return PASSWORD_IN_ADDRESS.sub(rf"\1{MASK}", LOOKS_SECRET.sub(MASK, text))


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
