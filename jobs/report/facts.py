"""Work out each post's lane, and whether only a person may take it out of the queue."""

from datetime import datetime

import pyarrow as pa

from harken.corpus.io.database import Database
from harken.corpus.io.sql import arrow_view, new_table
from harken.corpus.schema import KEY_SQL
from harken.corpus.store.predictions import (
    ChosenModel,
    attach_past_predictions,
    attach_predictions,
    post_models,
)
from harken.corpus.store.store import Store, StoredPosts
from harken.jobs.report.answers import find_answers, find_edits
from harken.jobs.report.marks import SettledMarks, settle_marks
from harken.models.levels import UNSURE


def urgent_levels(levels: list[str]) -> list[str]:
    """Name the top level. In a set that goes beyond red, as to crisis, red is urgent too."""
    return levels[levels.index("red") :] if "red" in levels[1:] else levels[-1:]


def gather_facts(
    db: Database,
    store: Store,
    posts: StoredPosts,
    choice: ChosenModel,
    marks: pa.Table,
    since: datetime,
) -> tuple[str, SettledMarks]:
    """Make a table of all that the page needs of each post but its words, and settle the marks.

    A post's `label` is the model's, and `corrected` is a moderator's. A post is `held` if it stays
    in the queue whatever its age.
    """
    levels = choice.levels
    urgent = urgent_levels(levels)
    models = post_models(store)
    known_levels = [level for model in models for level in model.levels]

    predicted = attach_predictions(db, store, posts, choice)
    past = attach_past_predictions(db, store, posts)
    edits = find_edits(db, posts)
    answers = find_answers(db, store, posts, edits)
    settled = settle_marks(
        db, posts, marks, levels=levels, first_urgent=urgent[0], known_levels=known_levels
    )
    alarms = _find_open_alarms(db, posts, levels, models, past=past, wordings=settled.wordings)
    query = f"""
        WITH lowest_calls AS (
            SELECT {KEY_SQL}, digest,
                min(coalesce(list_position($levels, label), 1)) AS lowest_call
            FROM {past} WHERE label IN $levels OR label = $unsure GROUP BY ALL
        )
        SELECT {KEY_SQL}, author, community, created_at, scored_at, risk, label,
            handled, in_doubt, label_decided_at, handled_decided_at,
            scored_at >= $since AS recent,
            {edits}.edited_by,
            {answers}.id IS NOT NULL AS has_reply,
            coalesce({answers}.answered, false) AS answered,
            if(marked IN $levels, marked, NULL) AS corrected,
            -- A model that has learned from a correction agrees with it. The post was still raised.
            $levels[coalesce(lowest_call, 1)] AS raised_above,
            coalesce(
                list_position($levels, corrected) > list_position($levels, raised_above), false
            ) AS raised,
            coalesce(
                list_position($levels, alarm) > coalesce(list_position($levels, label), 0), false
            ) AS was_higher,
            if(was_higher, alarm, coalesce(label, $unsure)) AS uncorrected_lane,
            coalesce(corrected, uncorrected_lane) AS lane,
            -- A post that waits for its label, or that is too close to call, may be a red one.
            label IS NULL OR (
                label = $unsure
                AND $levels[list_position(probabilities, list_max(probabilities))] IN $urgent
            ) AS may_be_urgent,
            lane IN $urgent OR raised
                OR (corrected IS NULL AND (alarm IS NOT NULL OR may_be_urgent)) AS held
        FROM (
            SELECT {KEY_SQL}, digest, author, community, created_at, scored_at FROM {posts.current}
        )
            JOIN {settled.wordings} USING ({KEY_SQL}, digest)
            LEFT JOIN lowest_calls USING ({KEY_SQL}, digest)
            LEFT JOIN {predicted} USING ({KEY_SQL})
            LEFT JOIN {answers} USING ({KEY_SQL})
            LEFT JOIN {edits} USING ({KEY_SQL})
            LEFT JOIN {alarms} USING ({KEY_SQL})
    """
    values = {"levels": levels, "urgent": urgent, "since": since, "unsure": UNSURE}
    return new_table(db, "facts", query, values), settled


def _find_open_alarms(
    db: Database,
    posts: StoredPosts,
    levels: list[str],
    models: list[ChosenModel],
    *,
    past: str,
    wordings: str,
) -> str:
    """Make a table of the posts that were once urgent and that no person has closed.

    A new model, an edit or a reply can change what the model says, and none of them is a person.
    The latest wording that was called urgent, or that has a decision, settles it.
    """
    calls = [
        {"model": model.model, "label": level}
        for model in models
        for level in urgent_levels(model.levels)
    ]
    urgent_calls = arrow_view(db, "urgent_calls", pa.Table.from_pylist(calls))
    query = f"""
        WITH called AS (
            SELECT {KEY_SQL}, digest,
                arg_max(label, coalesce(list_position($levels, label), 0)) AS urgent_call
            FROM {past} SEMI JOIN {urgent_calls} USING (model, label) GROUP BY ALL
        ),
        judged AS (
            SELECT {KEY_SQL}, revision, handled, urgent_call,
                -- A correction of the present wording is applied later, as the page can undo it.
                if(latest.id IS NOT NULL AND marked IN $levels, NULL, marked) AS settled,
                CASE
                    WHEN handled THEN NULL
                    WHEN settled IS NULL THEN urgent_call
                    WHEN settled IN (SELECT label FROM {urgent_calls}) THEN settled
                END AS level
            FROM {wordings} LEFT JOIN called USING ({KEY_SQL}, digest)
                LEFT JOIN {posts.threads.posts} AS latest USING ({KEY_SQL}, digest)
        )
        SELECT {KEY_SQL}, if(level IN $levels[2:], level, $first_urgent) AS alarm
        FROM (
            SELECT {KEY_SQL}, arg_max_null(level, revision) AS level FROM judged
            WHERE handled OR settled IS NOT NULL OR urgent_call IS NOT NULL GROUP BY ALL
        )
        WHERE level IS NOT NULL
    """
    values = {"levels": levels, "first_urgent": urgent_levels(levels)[0]}
    return new_table(db, "alarms", query, values)
