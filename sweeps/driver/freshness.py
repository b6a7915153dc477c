"""Decides which stored runs still count, by comparing what they read with what is there now."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweeps.code.inputs import ABSENT, Input, Kind, Surroundings, code_kind
from sweeps.code.references import Live, UsersCode, users_code
from sweeps.code.tracing import Outputs, code_digests
from sweeps.errors import InputError
from sweeps.identity.spec import Config
from sweeps.store.artifacts import SET_ASIDE, Artifacts
from sweeps.store.folder import Folder, listing
from sweeps.store.inputs import Expected, flat, names_of, nested, parse_inputs, parse_outputs
from sweeps.store.record import Usage
from sweeps.study.model import Study


def own_code(study: Study) -> tuple[UsersCode, ...]:
    return users_code(*(part.code for parts in study.parts.values() for part in parts))


def study_folder(study: Study) -> Path | None:
    return study.file.parent if study.file else None


class Current(Expected):
    """Expects of each input the digest that it has when a run of this study is first seen to have read it."""

    def __init__(self, study: Study) -> None:
        self._code = own_code(study)
        digests = {each: digest for code in self._code for each, digest in code_digests(code).items()}
        super().__init__(digests, study.ignore_changes)
        self.surroundings = Surroundings.here(study_folder(study))
        self._outputs = Outputs()
        self._names = {each.name for each in digests}

    def note(self, usages: Iterable[Usage]) -> None:
        path, outputs_known = self.surroundings.path, len(self._outputs)
        for inputs, outputs in usages:
            read = parse_inputs(inputs)
            self._names |= {each.name for found in read for each in found}
            if self.objections({each for each in self.differences(inputs) if each.is_code}):
                continue  # what other code read or wrote says nothing about this code
            self._outputs.add(map(path, parse_outputs(outputs) if outputs else ()))
            for each in read.settled.keys() - self.digests.keys():
                if not each.is_code and not (each.is_file and path(each) in self._outputs):
                    self.digests[each] = self.surroundings.digest(each)
        if len(self._outputs) > outputs_known:
            self.digests = {k: v for k, v in self.digests.items() if not (k.is_file and path(k) in self._outputs)}

    def changed_since(self, earlier: Expected) -> set[Input]:
        def now(each: Input, then: str) -> str:
            if each.is_code or (each.is_file and self.surroundings.path(each) in self._outputs):
                return self.digests.get(each, then)
            return self.digests.get(each) or self.surroundings.digest(each)

        return self.objections({each for each, digest in earlier.digests.items() if now(each, digest) != digest})

    def sort_out(self, artifacts: Artifacts) -> None:
        """Sets a run's folder aside if it was made from other inputs, and brings one back that fits again.

        So no run resumes from a checkpoint that is out of date, and a run's folder is that of the record which counts.
        """
        run_id, is_aside, _ = artifacts.path.name.partition(SET_ASIDE)
        if usage := artifacts.usage():
            self.note([usage])
        fits, place = usage and self.accepts(usage.inputs), artifacts.path.with_name(run_id)
        if fits and not place.exists():
            artifacts.path.rename(place)
        elif not fits and not is_aside:
            artifacts.set_aside()

    def check_ignored(self) -> None:
        """Refuses a name that no run has read, unless it is something that one yet might."""
        texts = [code.pickled if isinstance(code, Live) else code for code in self._code]
        for name in set(self.ignored) - self._names:
            kinds = (Kind.FILE, Kind.STUDY_FILE, Kind.VARIABLE, Kind.LIBRARY, Kind.BUILT_IN)
            is_spelled = name.isupper() and name in repr(texts)
            if not texts or not (is_spelled or any(self._exists(Input(kind, name)) for kind in kinds)):
                known = ", ".join(sorted(self._names)[:50]) or "none, since it has only built-ins"
                raise InputError(f'ignore_changes: the study depends on nothing named "{name}". It depends on: {known}')

    def _exists(self, each: Input) -> bool:
        if each.is_file:
            return os.path.isfile(self.surroundings.path(each))  # noqa: PTH113
        return self.surroundings.digest(each) != ABSENT


def changed_in_mid_sweep(objections: set[Input]) -> InputError:
    names = names_of(objections)
    return InputError(
        f"{listing(names)} changed while the sweep ran, or differs between a worker's machine and this one. The runs "
        f"so far are stored with what they read. Run the study again or, if the change does not matter, first add "
        f"ignore_changes = {json.dumps(names, ensure_ascii=False)} at its top"
    )


def adopting(study: Study, folder: Folder) -> tuple[Study, dict[str, Any]]:
    """Gives the study's code the identity of stored code that counts as the same, if that has more runs.

    It counts as the same if it differs only in what the study ignores, or if format 1 gave it another identity. The
    runs of format 1 do not say what their code was made of, so that is returned too, to be kept with the plan.
    """
    if not (codes := own_code(study)):
        return study, {}
    known = dict(folder.earlier_plan()[1].get("format_1_code", {}))
    if not (study.ignore_changes or folder.has_format_1()):
        return study, known
    stored = Counter[tuple[str, Usage | None]]()
    for (config, usage), runs in folder.usages().items():
        stored.update({(part.code, usage): runs for part in Config.parse(config).parts.values()})
    known |= {
        code.format_1_identity: nested(code_digests(code))
        for code in codes
        if code.format_1_identity and (code.format_1_identity, None) in stored and code.format_1_identity not in known
    }
    (current := Current(study)).note(usage for _, usage in stored if usage)

    def adopted(code: Any) -> Any:
        if code not in codes:
            return code
        reusable = Counter({code.identity: 0})
        for identity, runs in _equivalents(code, stored, known, current):
            reusable[identity] += runs
        return replace(code, adopted=reusable.most_common(1)[0][0])

    parts = {role: tuple(replace(p, code=adopted(p.code)) for p in each) for role, each in study.parts.items()}
    return replace(study, parts=parts), known


def _equivalents(
    code: UsersCode, stored: Counter[tuple[str, Usage | None]], known: dict[str, Any], current: Current
) -> Iterator[tuple[str, int]]:
    ours, kind = code_digests(code), code_kind(code.name)
    # Format 1 did not record inputs. Its runs are taken to have read what the later runs of the same code did.
    outdated = {
        identity
        for identity, usage in stored
        if usage and any(not each.is_code for each in current.objections(current.differences(usage.inputs)))
    }
    for (identity, usage), runs in stored.items():
        if identity.partition("#")[0] != code.label or (identity in known and identity in outdated):
            continue
        theirs = parse_inputs(usage.inputs).settled if usage else flat(known.get(identity, {}))
        edits = {each for each, _ in ours.items() ^ theirs.items() if each.kind == kind}
        if theirs and not current.objections(edits | (current.differences(usage.inputs) if usage else set())):
            yield identity, runs


def format_1_edits(study: Study, known: dict[str, Any]) -> set[str]:
    """Returns the names of what differs from the code of format 1 whose identity the study has adopted."""
    pairs = ((code_digests(code), flat(known[code.identity])) for code in own_code(study) if code.identity in known)
    return {each.name for ours, theirs in pairs for each, _ in ours.items() ^ theirs.items()}
