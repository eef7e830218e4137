"""The widgets of a form. Each example has its own, which keep their values for the whole visit."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

import ulam

MOST_CHARACTERS = 20_000


def literal(text: str) -> str:
    """Markdown that shows a user's text as it is. Within a code span nothing is a link, an emoji or a formula."""
    return "` " + (" ".join(text.replace("`", "'").split()) or "…") + " `"


@dataclass(frozen=True)
class Fields:
    prefix: str
    example: Mapping[str, Any]
    """Starting values, by the names of the fields."""

    def key(self, name: str) -> str:
        return f"{self.prefix}/{name}"

    def text(self, label: str, name: str, default: str = "", *, height: int | None = None, **options: Any) -> str:
        options |= self._kept(name) | {"value": self.example.get(name, default)}
        text = st.text_area(label, height=height, **options) if height else st.text_input(label, **options)
        if len(text or "") > options.get("max_chars", MOST_CHARACTERS):
            raise ulam.InputError(f"A field of the app takes at most {MOST_CHARACTERS:,} characters.")
        return text or ""

    def number(self, label: str, name: str, default: float | None = None, **options: Any) -> float | None:
        """Typed as text, so that 1e-9 and 2*pi work, and no digit is hidden."""
        text = self.text(label, name, "" if default is None else f"{default:g}", **options)
        return ulam.notation.value(text) if text.strip() else None

    def needed_number(self, label: str, name: str, default: float | None = None, **options: Any) -> float:
        if (number := self.number(label, name, default, **options)) is None:
            raise ulam.InputError(f"Fill in the field {label.replace('`', '').strip()!r}.")
        return number

    def count(self, label: str, name: str, least: int, most: int, default: int | None = None, **options: Any) -> Any:
        return st.number_input(label, least, most, self.example.get(name, default), 1, **self._kept(name), **options)

    def slider(self, label: str, name: str, values: Sequence[Any], default: Any) -> Any:
        return st.select_slider(label, values, default, **self._kept(name))

    def switch(self, label: str, name: str, *, default: bool = False, **options: Any) -> bool:
        return st.checkbox(label, self.example.get(name, default), **self._kept(name), **options)

    def choice(self, label: str, name: str, choices: Sequence[Any], default: int | None = 0, **options: Any) -> Any:
        """With no default, it may be left empty."""
        wanted = self.example.get(name)
        if default is None:
            choices = [None, *choices]
            options["format_func"] = lambda choice: "(none)" if choice is None else choice
        elif not choices:
            raise ulam.InputError(f"The table has no column that could serve as {label!r}.")
        index = choices.index(wanted) if wanted in choices else min(default or 0, len(choices) - 1)
        return st.selectbox(label, choices, index, **self._kept(name, choices), **options)

    def several(
        self, label: str, name: str, choices: Sequence[str], default: Sequence[str], **options: Any
    ) -> list[str]:
        chosen = [choice for choice in self.example.get(name, default) if choice in choices]
        return st.multiselect(label, choices, chosen, **self._kept(name, choices), **options)

    def tabs(self, label: str, name: str, choices: Sequence[str]) -> str:
        default = self.example.get(name, choices[0])
        chosen = st.segmented_control(
            label, choices, default=default, required=True, label_visibility="collapsed", **self._kept(name)
        )
        return str(chosen)

    def seed(self) -> Any:
        why = "The same seed gives the same numbers. Left empty, a new one is drawn for each run."
        return self.count("Seed", "seed", 0, 2**53 - 1, placeholder="new each time", help=why)

    def _kept(self, name: str, choices: Sequence[Any] = ()) -> dict[str, Any]:
        """A menu starts afresh when its choices change."""
        suffix = f"/{zlib.crc32(repr(list(choices)).encode())}" if choices else ""
        return {"key": self.key(name) + suffix, "persist_state": "session"}


def choose_example(page: str, examples: Mapping[str, Mapping[str, Any]], label: str = "Example") -> Fields:
    name = Fields(page, {}).choice(label, "example", list(examples))
    if about := examples[name].get("about"):
        st.caption(about)
    return Fields(f"{page}/{name}", examples[name])
