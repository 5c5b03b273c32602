"""The operations on a gallery."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np
import platformdirs

from supervox.errors import SupervoxError
from supervox.frontend.pipeline import Analysis, Speech
from supervox.gallery import records
from supervox.gallery.admission import refuse_strangers, template_of, tidy_name
from supervox.gallery.database import reading, writing
from supervox.gallery.errors import StorageError, UnknownSpeakerError
from supervox.gallery.identification import Identification, rank
from supervox.gallery.records import Speaker
from supervox.gallery.shelf import Shelf
from supervox.model import storage
from supervox.model.model import Input, Model, several
from supervox.model.speakers import Speakers, Summary
from supervox.scoring.decision import Policy, Result

_DEFAULT_POLICY = Policy()
ModelOrPath = Model | str | os.PathLike[str]


@dataclass(frozen=True)
class Enrolment:
    speaker: Speaker  # as now stored
    added: int  # recordings; the others were there already


class Gallery:
    """Enrolled speakers in one file, which threads and processes may share.

    Without a `path`, the file is $SUPERVOX_GALLERY or lies in the user's data folder. The first
    enrolment creates it, with a copy of `model` or of the starter model.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, model: ModelOrPath | None = None
    ) -> None:
        if path is None:
            folder = platformdirs.user_data_path("supervox", appauthor=False)
            path = os.environ.get("SUPERVOX_GALLERY") or folder / "gallery.db"
        self.path = Path(path).absolute()
        self._model = None if model is None else _loaded(model)
        self._edition = ""  # what the file calls `_model`, once it has been read from there
        self._shelves: dict[tuple[str, int], Shelf] = {}
        self._model_lock, self._shelves_lock = threading.Lock(), threading.Lock()
        if (asked := self._model) and self.model.edition != asked.edition:
            raise SupervoxError(
                f"{self.path}: this gallery keeps another model; name no model to use that one, "
                "or change it with `supervox swap-model`"
            )

    def __repr__(self) -> str:
        return f"Gallery({str(self.path)!r})"

    @property
    def model(self) -> Model:
        with reading(self.path) as database:
            return self._model_in(database)

    def _model_in(self, database: Connection) -> Model:
        edition, _ = records.state(database)
        with self._model_lock:
            if edition and edition != self._edition:
                data = records.model_bytes(database)
                self._model = storage.from_bytes(data, f"{self.path}, its copy of the model")
                self._edition, self._shelves = edition, {}
            self._model = self._model or storage.load()
            return self._model

    def _install(self, database: Connection) -> Model:
        model = self._model_in(database)
        if not records.state(database)[0]:
            records.put_model(database, model.edition, model.to_bytes())
            self._edition = model.edition
        return model

    def _require_file(self, database: Connection) -> None:
        if not records.state(database)[0]:
            raise SupervoxError(f"{self.path}: there is no gallery yet; enrol someone to make one")

    def _entry(self, database: Connection, name: str) -> records.Entry:
        if entry := records.find(database, tidy_name(name)):
            return entry
        raise UnknownSpeakerError(f"{self.path}: {name!r} is not enrolled; check the name")

    def create(self) -> None:
        """Make the file now if there is none, without waiting for an enrolment."""
        with reading(self.path) as database:
            edition, _ = records.state(database)
        if not edition:
            with writing(self.path) as database:
                self._install(database)

    def speakers(self) -> list[Speaker]:
        with reading(self.path) as database:
            return [entry.speaker for entry in records.entries(database)]

    def enroll(
        self, name: str, sources: Input | Iterable[Input], *, force: bool = False, **options: Any
    ) -> Enrolment:
        """Add recordings to a speaker, all or none. `options` are passed to `Model.analyse`."""
        name, model = tidy_name(name), self.model
        heard: dict[Summary, Analysis] = {}
        for source in several(sources):
            analysis = model.analyse(source, **options)
            # Rounded as it will be stored, so that enrolling now or later gives the same template.
            summary = records.unpack_summary(records.pack_summary(model.summarise(analysis)))
            if not any(map(summary.repeats, heard)):
                heard[summary] = analysis
        if not heard:
            raise SupervoxError("enrolment needs at least one recording")
        while not (enrolment := self._try_to_enroll(name, heard, model.lineage, force)):
            pass
        return enrolment

    def _try_to_enroll(
        self, name: str, heard: dict[Summary, Analysis], lineage: str, force: bool
    ) -> Enrolment | None:
        """The work is done under no lock. None if the speaker or the model changed meanwhile."""
        with reading(self.path) as database:
            model, entry = self._model_in(database), records.find(database, name)
            known = records.summaries(database, entry) if entry else []
        if model.lineage != lineage:
            raise self._changed()
        new = {each: heard[each] for each in heard if not any(map(each.repeats, known))}
        if entry and not new:
            return Enrolment(entry.speaker, 0)
        if not force:
            refuse_strangers(model, name, known, new)
        enrolled = template_of(model, name, [*known, *new])
        now = datetime.now(UTC).isoformat(timespec="seconds")
        seconds = float(enrolled.seconds[0])
        speaker = Speaker(name, len(known) + len(new), seconds, enrolled.bandwidth, now)
        with writing(self.path) as database:
            if self._install(database) is not model or records.find(database, name) != entry:
                return None
            number = records.put_speaker(database, entry.id if entry else None, speaker)
            records.add_summaries(database, number, len(known), list(new))
            records.put_template(database, number, enrolled)
        return Enrolment(speaker, len(new))

    def analyse(self, source: Input, **options: Any) -> Analysis:
        """A recording made ready for `verify` or `identify`, with the speech that was found."""
        with reading(self.path) as database:
            self._require_file(database)
            model, bandwidths = self._model_in(database), records.bandwidths(database)
        return model.analyse(source, wanted=model.wanted(against=bandwidths), **options)

    def _ensemble(self, model: Model, bandwidth: str, test: Analysis) -> int:
        route = model.route(bandwidth, test.speech.bandwidth)
        assert route is not None, "an objection comes first"
        if not test.statics.keys() >= set(model.ensembles[route[0]].sources):
            raise self._changed()
        return route[0]

    def _changed(self) -> StorageError:
        return StorageError(f"{self.path}: changed while the recording was read; try again")

    def verify(
        self, name: str, source: Input, *, policy: Policy = _DEFAULT_POLICY, **options: Any
    ) -> Result:
        """Is this recording of the named speaker?"""
        test = self.analyse(source, **options)
        with reading(self.path) as database:
            entry, model = self._entry(database, name), self._model_in(database)
            speaker = entry.speaker
            if objection := _objection(model, speaker.bandwidth, test):
                raise SupervoxError(f"{test.name}: {objection}")
            ensemble = self._ensemble(model, speaker.bandwidth, test)
            arrays = records.template(database, entry, ensemble)
        enrolled = Speakers(model.edition, speaker.bandwidth, np.array([speaker.seconds]), arrays)
        return model.verify(enrolled, test, policy=policy)

    def identify(
        self, source: Input, *, policy: Policy = _DEFAULT_POLICY, top: int = 5, **options: Any
    ) -> Identification:
        """Rank the speakers, and name the best if the evidence suffices for so many."""
        if top < 1:
            raise SupervoxError(f"top must be at least 1, not {top}")
        test = self.analyse(source, **options)
        groups, unscored, objection = [], [], None
        with self._shelves_lock, reading(self.path) as database:
            model = self._model_in(database)
            for bandwidth in records.bandwidths(database):
                if cause := _objection(model, bandwidth, test):
                    entries = records.entries(database, bandwidth=bandwidth)
                    unscored += [entry.speaker.name for entry in entries]
                    objection = cause
                    continue
                key = bandwidth, self._ensemble(model, bandwidth, test)
                shelf = self._shelves.setdefault(key, Shelf(model.edition, *key))
                groups.append(shelf.group(database))
        if objection and not groups:
            raise SupervoxError(f"{test.name}: {objection}")
        return rank(model, groups, unscored, test, policy, top)

    def forget(self, name: str) -> None:
        """Erase the speaker's name, statistics and template from the file."""
        with reading(self.path) as database:
            self._entry(database, name)  # so that a wrong path creates no file
        with writing(self.path) as database:
            records.erase(database, self._entry(database, name))

    def swap_model(self, model: ModelOrPath) -> None:
        """Change to a recalibrated version of the model, and enrol everyone anew; all or none."""
        model = _loaded(model)
        with reading(self.path) as database:
            self._require_file(database)
        with writing(self.path) as database:
            entries = records.entries(database)
            if entries and model.lineage != self._model_in(database).lineage:
                raise SupervoxError(
                    f"{self.path}: its statistics suit only its own model and recalibrated "
                    "versions of that; enrol the recordings in a new gallery"
                )
            for entry in entries:
                known = records.summaries(database, entry)
                enrolled = template_of(model, entry.speaker.name, known)
                records.put_template(database, entry.id, enrolled)
            records.put_model(database, model.edition, model.to_bytes())


def _loaded(model: ModelOrPath) -> Model:
    return model if isinstance(model, Model) else storage.load(model)


def _objection(model: Model, bandwidth: str, test: Analysis) -> str | None:
    return model.objection(Speech(np.inf, bandwidth, b""), test.speech)
