"""The requests that a page offers: its links, and each of its forms with each of its buttons."""

from dataclasses import replace
from html.parser import HTMLParser

from stress.api.request import Request


class _Reader(HTMLParser):
    def __init__(self, page: Request) -> None:
        super().__init__()
        self._page, self.found = page, list[Request]()
        self._targets: list[Request] = []  # of the open form
        self._fields: dict[str, str] = {}
        self._buttons: list[dict[str, str]] = []
        self._open = ""  # the name of the select or text area that is being read
        self._in_text = False

    def _request(self, method: str, target: str) -> Request:
        return Request.to(method, target or self._page.path, token=self._page.token, origin=self._page.origin)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        has = {key: value or "" for key, value in attrs}
        name, value = has.get("name", ""), has.get("value", "")
        if tag == "a" and has.get("href", "").startswith("/"):
            self.found.append(self._request("GET", has["href"]))
        elif tag == "form":
            self._targets = [self._request(has.get("method", "get").upper(), has.get("action", ""))]
            self._fields, self._buttons = {}, []
        elif tag == "button" and name:
            self._buttons.append({name: value})
        elif tag == "input" and name and (has.get("type") not in ("checkbox", "radio") or "checked" in has):
            self._fields[name] = value
        elif tag in ("select", "textarea"):
            self._open, self._in_text = name, tag == "textarea"
        elif tag == "option" and ("selected" in has or self._open not in self._fields):
            self._fields[self._open] = value
        if "hx-post" in has:
            self._targets.append(self._request("POST", has["hx-post"]))

    def handle_data(self, data: str) -> None:
        if self._in_text:
            self._fields[self._open] = data.removeprefix("\n")

    def handle_endtag(self, tag: str) -> None:
        if self._in_text:
            self._fields.setdefault(self._open, "")
        self._in_text = False
        for target in self._targets if tag == "form" else ():
            for button in self._buttons or [{}]:
                fields = self._fields | button
                is_get = target.method == "GET"
                self.found.append(replace(target, query=fields) if is_get else replace(target, body=fields))


def offered_by(page: Request, html: str) -> list[Request]:
    reader = _Reader(page)
    reader.feed(html)
    return reader.found
