"""Write the training passages that most need a label. The file holds real text: never commit it."""

from pathlib import Path

import pandas as pd
import typer

from bench.signals.draw import candidates, where_unsure
from bench.signals.labels import single_coded, with_texts
from bench.signals.passages import all_passages
from bench.signals.trial import fit


def main(data: Path, out: Path, count: int = 3000) -> None:
    passages = all_passages(data)
    labelled = with_texts(passages)
    trial = fit(pd.concat([single_coded(data), labelled.query("split == 'train'")]), epochs=1)
    unread = candidates(passages.query("split == 'train'"))
    unread = unread[~unread.key.isin(labelled.key)]
    drawn = where_unsure(unread, trial.chances(unread.text), count)
    drawn[["key", "stratum", "text"]].sort_values("key").to_csv(out, index=False)


if __name__ == "__main__":
    typer.run(main)
