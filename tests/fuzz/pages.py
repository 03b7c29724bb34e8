"""Pages have no schema, so each one's own forms and links say what it takes."""

from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.annotate.addresses import routes
from tests.fuzz.mutations import NUMBERS, WORDS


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


def fuzz(asker, count, random, share):
    forms = {}
    for route in routes():
        if route.startswith(("sign-out", "health/ready", "api/schema")) or random.random() >= share:
            continue
        for name in asker.arguments(route):
            for method in ("GET", "POST"):
                asker.ask(method, asker.address(route, **{name: random.choice([0, 2**31, 2**63 - 1, 10**30])}), "{}")
        answer = not route.startswith("api/") and asker.ask("GET", asker.address(route))
        if answer and answer.get("Content-Type", "").startswith("text/html"):
            for method, url, fields in Forms(asker.address(route), answer.text).found:
                forms.setdefault((method, url, *fields), fields)
    for (method, url, *names), fields in forms.items():
        for name in random.choices(names, k=1 + min(len(names), 4) * count // 4) if names else ():
            changed = fields | {name: random.choice(NUMBERS + WORDS)}
            if method == "GET":
                asker.ask(method, with_query(url, changed))
            else:
                asker.ask(method, url, encoded(changed), "application/x-www-form-urlencoded")
