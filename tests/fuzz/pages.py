"""Pages have no schema, so each one's own forms and links say what it takes."""

import re
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.annotate.addresses import routes
from tests.fuzz.mutations import NUMBERS, WORDS, some

_HEADERS = {"Range": "bytes=0-", "Referer": "http://[", "Accept": "*/*;q=", "Authorization": "Token "}


class Forms(HTMLParser):
    """`found` has a method, an address and fields for each form, and for each link with a query."""

    def __init__(self, url, html):
        super().__init__()
        self.url, self.found, self._fields, self._select = url, [("GET", url, {"page": "1"})], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        link = urlsplit(given.get("href") or given.get("hx-get") or "")
        if tag == "form":
            self._fields = {}
            method = "POST" if "hx-post" in given else given.get("method", "GET").upper()
            self.found.append((method, given.get("hx-post") or given.get("action") or self.url, self._fields))
        elif tag == "select":
            self._select = given.get("name")
        elif tag == "option" and self._select and (self._select not in self._fields or "selected" in given):
            self._fields[self._select] = given.get("value") or ""
        elif tag in ("input", "textarea", "button") and given.get("name", "csrf")[:4] != "csrf":
            self._fields[given["name"]] = given.get("value") or ("1" if "required" in given else "")
        elif link.query:
            self.found.append(("GET", link.path or self.url, dict(parse_qsl(link.query))))


def encoded(fields):
    return urlencode(fields, doseq=True, errors="surrogatepass")


def with_query(url, fields):
    return f"{urlsplit(url).path}?{encoded(fields)}"


def odd_header(random):
    """The web server itself refuses control characters in a header."""
    return re.sub("[\0\n]", "", str(random.choice(NUMBERS + WORDS))).encode(errors="replace").decode("latin-1")


def fuzz(asker, count, random, share):
    forms = {}
    for route in routes():
        if route.startswith(("sign-out", "health/ready", "api/schema")) or random.random() >= share:
            continue
        for name in asker.arguments(route):
            for method in ("GET", "POST"):
                asker.ask(method, asker.address(route, **{name: random.choice([0, 2**31, 2**63 - 1, 10**30])}), "{}")
        for method in ("HEAD", "OPTIONS"):
            asker.ask(method, asker.address(route))
        for name, start in _HEADERS.items():
            asker.ask(random.choice(["GET", "POST"]), asker.address(route), headers={name: start + odd_header(random)})
        answer = not route.startswith("api/") and asker.ask("GET", asker.address(route))
        if answer and answer.get("Content-Type", "").startswith("text/html"):
            for method, url, fields in Forms(asker.address(route), answer.text).found:
                # Numbered rows of a form are all alike.
                for name in fields:
                    forms.setdefault((method, urlsplit(url).path, re.sub(r"\d+", "", name)), (name, fields))
    for (method, url, _), (name, fields) in forms.items():
        for changed in (fields | {name: value} for value in some(NUMBERS + WORDS, count, random)):
            if method == "GET":
                asker.ask(method, with_query(url, changed))
            else:
                asker.ask(method, url, encoded(changed), "application/x-www-form-urlencoded")
