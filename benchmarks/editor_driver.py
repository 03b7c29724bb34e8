"""Works the editor as a person does. The browser tests use this too. All places are in frame pixels."""

import re
from collections.abc import Sequence
from typing import Literal

from playwright.sync_api import Page, expect

Place = tuple[float, float]
Button = Literal["left", "middle", "right"]
PATIENCE_MS = 60_000
"""A worker's first embedding includes loading SAM."""

_ON_SCREEN = """([x, y]) => {
  const canvas = document.querySelector("#stage .picture");
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const painted = canvas.getContext("2d").getTransform().transformPoint({ x, y });
  return [left + painted.x * width / canvas.width, top + painted.y * height / canvas.height];
}"""


class Editor:
    def __init__(self, page: Page) -> None:
        self.page = page

    def open(self, study: str, query: str = "") -> "Editor":
        self.page.goto(f"/studies/{study}/trace/{query}")
        return self.ready()

    def ready(self) -> "Editor":
        """Wait until the frame is painted, SAM can answer at once, and every click has its mask."""
        self.page.locator(".editor[data-frame], #nothing-open:not([hidden])").wait_for(timeout=PATIENCE_MS)
        self.painted()
        if self.frame:
            self.page.locator("#stage[aria-busy=false]").wait_for(timeout=PATIENCE_MS)
        return self

    def painted(self) -> None:
        # Unlike `evaluate`, this has a time limit and outlasts a key that leaves the page.
        self.page.wait_for_function(
            "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    @property
    def frame(self) -> int | None:
        """The open frame's id, or None when no frame is left."""
        shown = self.page.locator(".editor").get_attribute("data-frame")
        return int(shown) if shown else None

    @property
    def shapes(self) -> list[str]:
        """The shape list, as "stone 1"."""
        return self.page.locator("#shapes .name").all_text_contents()

    def on_screen(self, place: Place) -> Place:
        x, y = self.page.evaluate(_ON_SCREEN, list(place))
        return x, y

    def hover(self, place: Place) -> None:
        self.page.mouse.move(*self.on_screen(place))

    def click(self, place: Place, button: Button = "left") -> None:
        self.page.mouse.click(*self.on_screen(place), button=button)
        self.ready()

    def drag(self, path: Sequence[Place], button: Button = "left") -> None:
        first, *rest = (self.on_screen(place) for place in path)
        self.page.mouse.move(*first)
        self.page.mouse.down(button=button)
        for place in rest:
            self.page.mouse.move(*place)
        self.page.mouse.up(button=button)
        self.ready()

    def zoom(self, place: Place, notches: int) -> None:
        """Turn the wheel at a place. Each notch enlarges by about a fifth."""
        self.hover(place)
        self.page.mouse.wheel(0, -100 * notches)
        self.painted()
        self.ready()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
        self.painted()

    def saving_is(self, state: str) -> None:
        self.painted()
        expect(self.page.locator("#saving")).to_have_attribute("data-state", state, timeout=PATIENCE_MS)

    def submit(self, *keys: str) -> None:
        """Press Enter, or other keys that leave the frame, and wait for the next."""
        left = re.compile(f"^{self.frame}$")
        self.press(*keys or ["Enter"])
        expect(self.page.locator(".editor")).not_to_have_attribute("data-frame", left, timeout=PATIENCE_MS)
        self.ready()
