"""Takes users' notes from a study that is replaced to the one that follows it."""

import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial
from optuna_dashboard import get_note, save_note  # type: ignore[import-untyped]

Notes = list[tuple[FrozenTrial | None, str]]  # each with its trial, unless it is on the study


def collected(storage: BaseStorage, study: int) -> Notes:
    whole, trials = _opened(storage, study)
    return [(trial, text) for trial, owner in [(None, whole), *trials] if (text := get_note(owner))]


def place(storage: BaseStorage, study: int, notes: Notes) -> None:
    """A note goes to its cell, or else to the same setting, or else to the end of the study's note."""
    whole, trials = _opened(storage, study)
    for old, text in notes:
        if old is None:
            save_note(whole, text)
        elif same := [owner for trial, owner in trials if _is_same(trial, old)]:
            save_note(same[0], text)
        else:
            setting = ", ".join(f"{name} = {value}" for name, value in old.params.items())
            save_note(whole, f"{get_note(whole)}\n\nOn {setting}: {text}".lstrip())


def _is_same(new: FrozenTrial, old: FrozenTrial) -> bool:
    """Other code or another budget gives the same setting another cell."""
    return new.user_attrs.get("cell_id") == old.user_attrs.get("cell_id") or new.params == old.params


def _opened(storage: BaseStorage, study: int) -> tuple[optuna.Study, list[tuple[FrozenTrial, optuna.Trial]]]:
    whole = optuna.Study(storage.get_study_name_from_id(study), storage, optuna.samplers.RandomSampler())
    id_of = storage.get_trial_id_from_study_id_trial_number
    return whole, [(each, optuna.Trial(whole, id_of(study, each.number))) for each in whole.get_trials(deepcopy=False)]
