"""Reading the tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db import connection

from annotate.studies.models import Study

MOST_UNFOLDED = 200

# Folding passes over rows that another reader is folding, and the SELECT sees the table as it was before the fold.
_READ = """
WITH loose AS (
    SELECT measure, person, key FROM tallies_tally WHERE study_id = %(study)s AND NOT folded
), taken AS (
    DELETE FROM tallies_tally WHERE id = ANY (ARRAY (
        SELECT id FROM tallies_tally
        WHERE (SELECT count(*) FROM loose) > %(most)s AND study_id = %(study)s
            AND (measure, person, key) IN (SELECT * FROM loose)
        FOR UPDATE SKIP LOCKED
    )) RETURNING *
), put_back AS (
    INSERT INTO tallies_tally (study_id, measure, person, key, count, amount, folded)
    SELECT study_id, measure, person, key, sum(count), sum(amount), true FROM taken
    GROUP BY 1, 2, 3, 4 HAVING sum(count) <> 0 OR sum(amount) <> 0
)
SELECT measure, person, key, sum(count)::bigint, sum(amount) FROM tallies_tally
WHERE study_id = %(study)s AND measure = ANY (%(measures)s) AND person = coalesce(%(person)s, person)
GROUP BY 1, 2, 3 HAVING sum(count) <> 0
"""


class Total(NamedTuple):
    person: int
    key: str
    rows: int
    amount: float


def totals(study: Study, *measures: str, person: int | None = None) -> dict[str, list[Total]]:
    """By measure, as they stood at one moment."""
    found = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_READ, {"study": study.pk, "measures": list(measures), "person": person, "most": MOST_UNFOLDED})
        for row in cursor.fetchall():
            found[row[0]].append(Total._make(row[1:]))
    return found


def by_key(some: Iterable[Total]) -> Counter[str]:
    counts = Counter[str]()
    for total in some:
        counts[total.key] += total.rows
    return counts
