"""Small damage to sound input. The same seed always does the same damage."""

import io
import json
import re
import struct
import zipfile

NUMBERS = [0, -1, 1, 255, 2**15, 2**16, 2**31, 2**32, 2**53, 2**63 - 1, -(2**63), 2**64, 10**30, 0.5, 1e-320, 1e308]
WORDS = ["", " ", "\0", "a\0b", "\ud800", "²", "٣", "İ", "ß", "\u202e", "\n", "😀", "%", "../x", "nan", "inf", "1e999"]
WORDS += ["0000-00-00", "9999-12-31", "0001-01-01", "x" * 300, "x" * 5000, "9" * 5000, "(" * 2000, "1," * 2000]
ODD = [*NUMBERS, *WORDS, None, True, [], {}, [None], [[]], [1e300] * 6, {"": {}}, float("nan"), float("inf")]
_TOKEN = re.compile(rb"-?\d+\.?\d*|\w+|\W")


def some(values, count, random):
    """A long run tries them all."""
    return random.sample(values, min(count, len(values)))


def slots(value):
    """Each place in a JSON value, as its holder and its key."""
    for key in list(value) if isinstance(value, dict) else range(len(value[:4])) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutate(content, random):
    if content.startswith(b"PK") and random.random() < 0.6:
        return _inside_zip(content, random)
    if content[:1] in (b"{", b"[") and random.random() < 0.6:
        return _inside_json(content, random)
    for _ in range(random.choice([1, 1, 2, 4])):
        content = (_of_bytes if b"\0" in content or random.random() < 0.2 else _of_text)(content, random)
    return content


def _of_bytes(content, random):
    # Headers and indices are at the ends.
    at = random.randrange(min(len(content), random.choice([200, 800, len(content)])) or 1)
    at = max(0, len(content) - 1 - at) if random.random() < 0.2 else at
    number = random.choice([0, 1, 0x7F, 0xFF, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 0x7FC00000])
    packed = struct.pack(random.choice("<>") + "I", number)
    new = random.choice([packed, packed[:2], packed[2:], random.randbytes(1), b"-", b"9", b"\\"])
    gone = random.choice([len(new)] * 7 + [0, 16, len(content)])
    return content[:at] + new + content[at + gone :]


def _of_text(content, random):
    tokens = _TOKEN.findall(content) or [b""]
    at = random.randrange(len(tokens))
    odd = str(random.choice([*NUMBERS, *WORDS])).encode(errors="surrogatepass")
    stretch = b"".join(tokens[at : at + 6])
    tokens[at] = random.choice([odd, odd, b"", random.choice(tokens), stretch, stretch[:40] * 300, tokens[at] + odd])
    return b"".join(tokens)


def _inside_json(content, random):
    value = json.loads(content)
    holder, key = random.choice(list(slots(value)))
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = random.choice(ODD)
    return json.dumps(value).encode()


def _inside_zip(content, random):
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice(list(members))
    members[name] = mutate(members[name], random)
    return zipped(members)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()
