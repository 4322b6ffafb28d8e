"""What a run found, in words."""

import re
from dataclasses import replace
from typing import Any

from scoring.base.errors import listed
from scoring.engine.charts import Answer
from scoring.engine.kind import JobContext
from scoring.store.models import Model
from scoring.store.runs import Run


def of_run(context: JobContext[Any], model: Model, run: Run) -> Answer:
    """The kind's answer, with a word on the job's `where`. That may quote an id, so only its columns are named."""
    answer, condition = context.job.kind.answer(context, model, run), context.settings.where
    if not condition:
        return answer
    bare = re.sub(r"'[^']*'", "", condition)
    columns = context.warehouse.types(f"({context.known(context.main_source)})")
    named = listed(each for each in columns if re.search(rf"(?i)(?<!\w){re.escape(each)}(?!\w)", bare))
    scope = f"This counts only the rows that pass the job's filter{named and f' on {named}'}."
    return replace(answer, detail=f"{answer.detail} {scope}".strip())
