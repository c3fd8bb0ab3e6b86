"""Saving and loading models. Loading reads data only and never runs code; `docs/model-file.md` has the format."""

from typing import Any

from ..estimators.decision import DecisionModel, unwrap_model
from ..files import StrPath
from ..validation.params import check_bool
from . import container
from .decision import deserialize_decision, serialize_decision
from .errors import ModelFormatError, check_field, check_known
from .keys import DECISION_KIND
from .migrations import migrate_header
from .models import deserialize_model, serialize_model
from .values import ValueDecoder, ValueEncoder

__all__ = ["load", "save"]


def save(model: Any, path: StrPath, store_leaf_targets: bool = False) -> None:
    """Saves a fitted model to a file.

    Parameters
    ----------
    model : estimator, transformer, Pipeline or DecisionModel
        A fitted gsml_rs classifier, regressor or transformer, a scikit-learn `Pipeline` of them, or a `DecisionModel`.
        A pipeline may also have `StandardScaler` steps.
    path : str or path
        The destination. An existing file is replaced atomically, and missing directories are created.
    store_leaf_targets : bool, default False
        Whether a regression forest stores the training targets of leaves that have several distinct ones.
        `predict_quantiles` needs them after `load`, and they make the file larger. Other models have none.
    """
    stored = serialize_model(unwrap_model(model), check_bool("store_leaf_targets", store_leaf_targets))
    if isinstance(model, DecisionModel):
        stored = serialize_decision(model, stored)
    document = {"model": stored, "source": None}
    if source := getattr(model, "source_", None):
        from .source import serialize_source  # It imports polars, which an array user does not need.

        document["source"] = serialize_source(source)
    encoder = ValueEncoder()
    container.write_container(path, encoder.encode(document), encoder.blobs)


def load(path: StrPath) -> Any:
    """Loads a model that `save` or `gsml train` wrote. No code from the file is executed.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator, transformer, Pipeline or DecisionModel
        The fitted model.

    Raises
    ------
    ValueError
        If the file is corrupt, is not a model file, or was written by a newer version. The message says which.
    """
    try:
        version, header, blobs = container.read_container(path)
        document = migrate_header(ValueDecoder(blobs).decode(header), version)
        check_known("header key", document, ("model", "source"))
        if (stored := document["model"])["kind"] == DECISION_KIND:
            model: Any = deserialize_decision(stored, deserialize_model(stored["model"]))
        else:
            model = deserialize_model(stored)
        if document["source"] is not None:
            from .source import deserialize_source

            model.source_ = deserialize_source(document["source"])
            is_valid = model.source_.positive_index is None or len(model.classes_) == 2
            check_field(is_valid, "source.positive", "null unless there are two classes")
    except ModelFormatError as error:
        raise ValueError(f"{path} {error}") from None
    except KeyError as error:
        raise ValueError(f"{path} is corrupt: the key {error} is missing") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} is corrupt: {error}") from None
    return model
