"""Text from a table that Parcella wrote, without the apostrophe that guards a spreadsheet."""

import re

from parcella.io.exports.writing import FORMULA_START

GUARD = re.compile(f"^'(?={FORMULA_START.removeprefix('^')})")


def unescaped(text: str) -> str:
    return GUARD.sub("", text)
