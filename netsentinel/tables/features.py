"""An encoder's features, by name: a numeric column's own, or "column=word" for one word of a text column."""

from collections.abc import Sequence

import polars as pl

from netsentinel.support.errors import NetSentinelError
from netsentinel.tables import values

MAX_LEVELS = 64  # one-hot columns for a text column


def indicator_names(text: pl.DataFrame) -> list[str]:
    """One-hot features for the commonest words of each column."""
    names = []
    for column in text:
        counts = values.words(column).alias("word").value_counts().sort("count", "word", descending=[True, False])
        names += [f"{column.name}={word}" for word in counts["word"][:MAX_LEVELS]]
    return names


def column_of(indicator: str, columns: Sequence[str]) -> str:
    if not (found := [name for name in columns if indicator.startswith(f"{name}=")]):
        raise NetSentinelError(f"the encoder was fitted to {indicator}, which this table lacks")
    return max(found, key=len)


def select(features: Sequence[str], numeric: pl.DataFrame, text: pl.DataFrame) -> pl.DataFrame:
    """The features that an encoder names, in its order."""
    words = {column.name: values.words(column) for column in text}

    def column(feature: str) -> pl.Series:
        if feature in numeric:
            return numeric[feature]
        if feature in text:
            raise NetSentinelError(f"the encoder was fitted to {feature} as numbers, and here it is text")
        name = column_of(feature, text.columns)
        return (words[name] == feature.removeprefix(f"{name}=")).cast(pl.Float64).alias(feature)

    return pl.DataFrame([column(feature) for feature in features])
