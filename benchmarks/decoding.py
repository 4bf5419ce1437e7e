"""Count legacy-encoded sheets that are decoded correctly, rejected or garbled. Sample text comes from Django."""

import csv
import gettext
import io
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import django

from benchmarks.harness import print_result
from evalcore.errors import InputError
from evalcore.tabular.decoding import decode_text
from testkit import workload

LANGUAGES = {
    "cp1252": "de fr es pt sv da it",
    "mac-roman": "de fr es",
    "cp1250": "pl cs hu",
    "cp1251": "ru uk",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar",
    "cp1257": "lt",
    "cp874": "th",
    "cp932": "ja",
    "gbk": "zh_Hans",
    "cp950": "zh_Hant",
    "cp949": "ko",
}
WESTERN = "Zoë José Müller François café it’s “fine” £20 €5 20°C – — naïve Søren Núñez wait… © João Straße"
ENGLISH = [row["output"] for row in workload.build_outputs(20)]
rng = random.Random(0)


def load_phrases(language: str, encoding: str) -> list[str]:
    directory = Path(django.__file__).parent / "conf" / "locale"
    texts = gettext.translation("django", directory, [language])._catalog.values()  # type: ignore[attr-defined]
    return [t for t in texts if not t.isascii() and t.encode(encoding, "replace").decode(encoding) == t]


def build_sheet(cells: list[str]) -> str:
    rows = [(f"c{n}", cell, "ann", rng.randint(1, 5)) for n, cell in enumerate(cells)]
    csv.writer(text := io.StringIO()).writerows([("output_id", "output", "rater", "score"), *rows])
    return text.getvalue()


def generate_sheets() -> Iterator[tuple[str, str, str]]:
    for encoding in ("cp1252", "mac-roman"):
        for word in WESTERN.split():
            for cell in (word, f"{ENGLISH[0]} {word}"):
                yield f"English with one word, {encoding}", encoding, build_sheet([*ENGLISH, cell])
    for encoding, languages in LANGUAGES.items():
        kind = encoding if encoding == "cp1252" else "other encodings"
        for found in (load_phrases(language, encoding) for language in languages.split()):
            for _ in range(10):
                yield (f"English with two foreign cells, {kind}", encoding, build_sheet(ENGLISH + rng.sample(found, 2)))
                yield f"30 foreign cells, {kind}", encoding, build_sheet(rng.sample(found, 30))


def main() -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for kind, encoding, text in generate_sheets():
        try:
            counts[kind, "right" if decode_text(text.encode(encoding), "sheet") == text else "garbled"] += 1
        except InputError:
            counts[kind, "refused"] += 1
    for (kind, outcome), count in sorted(counts.items()):
        print_result(f"{kind}: {outcome}", count, "files")


if __name__ == "__main__":
    main()
