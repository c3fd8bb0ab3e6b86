"""Models as SQL queries. `docs/sql.md` describes their input table."""

from collections.abc import Sequence
from typing import Any


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    table: str = "data",
    *,
    schema: str | None = None,
    keep: str | Sequence[str] = (),
    proba: bool = False,
) -> str:
    """Converts a fitted model to one SQL query that predicts every row of a table.

    Parameters
    ----------
    model : classifier, regressor, Pipeline or DecisionModel
        A fitted model with one output.
    dialect : {"sqlite", "postgres", "duckdb"}, default "sqlite"
        The database that runs the query.
    table : str, default "data"
        The name of the table or view. It has a column for each feature; those of an array are x0, x1, ...
    schema : str, optional
        The database schema that contains `table`.
    keep : str or sequence of str, default ()
        Columns to copy from `table` to the result, such as its key.
    proba : bool, default False
        Whether to add a column `proba_LABEL` for each class.

    Returns
    -------
    str
        A query with the column `prediction`, which is NULL in a row for which `predict` raises.

    Raises
    ------
    ValueError
        If the model is too large for the dialect.
    """
    from ...validation import params
    from .dialects import DIALECTS
    from .outputs import add_outputs
    from .query import Query

    query = Query(DIALECTS[params.check_choice("dialect", dialect, list(DIALECTS))], table, schema)
    copied = {name: query.add_source_column(name) for name in ([keep] if isinstance(keep, str) else keep)}
    return query.format_query(copied, add_outputs(query, model, proba=params.check_bool("proba", proba)))
