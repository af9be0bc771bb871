"""A labelled forum for tests, put together from model-written phrases."""

import random
from dataclasses import dataclass, replace

import pyarrow as pa

from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import texts_of
from harken.featurize.blocks.extracts import Extracts
from harken.jobs.runtime.resources import Placement
from harken.jobs.training.labelled import Dataset
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.jobs.training.setup import load_labelled, make_folds
from harken.models.validation.study import Study
from tests.helpers import json_lines, write

HERE = Placement(in_process=True)
"""Spares a test the start of Ray and of child processes, where other tests cover those."""
PHRASES = {
    "green": ["the garden looks lovely", "we baked bread together", "the film was great fun"],
    "amber": ["I feel anxious and lonely", "I cry most evenings", "work is overwhelming me"],
    "red": ["I do not want to be alive", "I think about suicide", "I wish I was dead"],
}
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def forum(count=90, seed=0, levels=tuple(PHRASES)):
    """Each author has three posts, one of each level."""
    rng = random.Random(seed)
    return [
        {
            "id": f"{seed}-{i}",
            "author": f"writer{seed}-{i // 3}",
            "text": f"On {rng.choice(_DAYS)} {rng.choice(PHRASES[level])}, in week {i} of {seed}.",
            "label": level,
        }
        for i in range(count)
        for level in [levels[i % len(levels)]]
    ]


def authors(count=45, seed=0, levels=tuple(PHRASES)):
    """Each has one to three posts of their level, and the label of that level."""
    return [
        post | {"id": f"{post['id']}-{n}", "author": f"own{post['id']}", "position": n}
        for n in range(3)
        for i, post in enumerate(forum(count, seed + n, levels))
        if n <= i // len(levels) % 3
        for post in [post | {"id": f"{seed}-{i}"}]
    ]


def timelines(count=24, seed=0):
    """Each has six posts. A turn of mood is a switch, and a second low post an escalation."""
    rng, posts = random.Random(seed), []
    for author in range(count):
        low = [False, *(rng.random() < 0.5 for _ in range(5))]
        for n, (before, now) in enumerate(zip([False, *low], low, strict=False)):
            post = {"id": f"{seed}-{author}-{n}", "author": f"writer{seed}-{author}"}
            post["text"] = rng.choice(PHRASES["amber" if now else "green"])
            post["created_at"] = f"2024-03-{n + 1:02}T10:00:00Z"
            posts.append(post | {"label": "IS" if before != now else "IE" if now else "O"})
    return posts


def saved(folder, posts, name="posts.jsonl"):
    return str(write(folder / name, json_lines(posts)))


@dataclass
class Prepared:
    recipes: list
    dataset: Dataset
    study: Study

    @property
    def notes(self):
        return self.dataset.account.notes


def prepare(inputs, names, reading=None, labels=None, **fit):
    """Without Ray: blocks extract when they are first asked."""
    fit = FitOptions(**fit)
    recipes, dataset = load_labelled(inputs, names, reading=reading, labels=labels, fit=fit)
    return Prepared(recipes, dataset, make_folds(dataset, recipes, fit))


def setup(folder, posts, recipe="tfidf", labels=(), group_by=None, columns=None, **fit):
    options = LabelOptions(list(map(str, labels)), group_by)
    reading = ReadOptions(columns=columns or {})
    return prepare([saved(folder, posts)], [str(recipe)], reading, options, **fit)


def encoded(study, model):
    posts = study.examples.posts
    texts = texts_of(posts)
    features = model(texts).to_arrow()
    names = [*posts.column_names, *features.column_names]
    posts = pa.table([*posts.columns, *features.columns], names=names)
    return replace(
        study,
        extracts=Extracts(replace(study.examples, posts=posts), {}, study.extracts.pretrained),
    )


def topics(count, seed):
    """Each level has more words than a few labels show, so unlabelled posts have much to teach."""
    rng, levels = random.Random(seed), list(PHRASES)
    words = {level: [f"{level[0]}word{n}" for n in range(60)] for level in levels}
    return [
        {"id": f"{seed}-{i}", "author": f"w{seed}-{i}", "label": levels[i % 3]}
        | {"text": " ".join(rng.sample(words[levels[i % 3]], 4))}
        for i in range(count)
    ]
