"""The API's operations. Those that read audio run on a fixed pool of threads, one core each."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, File, HTTPException, Query, UploadFile

from supervox import compute
from supervox.frontend.pipeline import Analysis
from supervox.gallery import Gallery
from supervox.scoring.decision import Policy
from supervox.service import documents
from supervox.service.limits import Limits

Document = dict[str, Any]


def operations(gallery: Gallery, pool: Executor, limits: Limits, default: Policy) -> APIRouter:
    router = APIRouter()

    async def scored(work: Callable[[], Document]) -> Document:
        return await asyncio.wrap_future(pool.submit(compute.using(jobs=1)(work)))

    def read(analyse: Callable[..., Analysis], file: UploadFile, channel: int | None) -> Analysis:
        name = (file.filename or "audio")[-100:].encode(errors="replace").decode()
        return analyse(file.file.read(), name=name, channel=channel, max_seconds=limits.seconds)

    def policy(form: documents.Deciding) -> Policy:
        stated = Policy(threshold=form.threshold, false_accept_rate=form.false_accept_rate)
        return default if stated == Policy() else stated

    def about(*analyses: Analysis) -> Document:
        heard = [asdict(each.speech) | {"segments": each.segments} for each in analyses]
        return {"recordings": heard, "model": gallery.model.describe()}

    @router.post("/enroll", response_model=documents.Enrolled)
    async def enroll(form: Annotated[documents.EnrollForm, File()]) -> Document:
        """Add recordings to a speaker, all or none. Adding one again changes nothing."""
        if len(form.files) > limits.files:
            raise HTTPException(413, f"over {limits.files} files; send the others afterwards")

        def work() -> Document:
            analyses = [read(gallery.model.analyse, file, form.channel) for file in form.files]
            return asdict(gallery.enroll(form.name, analyses, force=form.force)) | about(*analyses)

        return await scored(work)

    @router.post("/verify", response_model=documents.Verdict)
    async def verify(form: Annotated[documents.VerifyForm, File()]) -> Document:
        """Weigh the evidence that a recording is of an enrolled speaker."""

        def work() -> Document:
            test = read(gallery.analyse, form.file, form.channel)
            return gallery.verify(form.name, test, policy=policy(form)).to_dict() | about(test)

        return await scored(work)

    @router.post("/identify", response_model=documents.Ranking)
    async def identify(form: Annotated[documents.IdentifyForm, File()]) -> Document:
        """Name the enrolled speaker of a recording, or say that it is nobody known."""

        def work() -> Document:
            test = read(gallery.analyse, form.file, form.channel)
            return gallery.identify(test, policy=policy(form), top=form.top).to_dict() | about(test)

        return await scored(work)

    @router.post("/compare", response_model=documents.Verdict)
    async def compare(form: Annotated[documents.CompareForm, File()]) -> Document:
        """Weigh the evidence that two recordings are of the same speaker. Nothing is stored."""

        def work() -> Document:
            model = gallery.model
            pair = [read(model.analyse, file, form.channel) for file in (form.first, form.second)]
            return model.compare(pair[0], pair[1], policy=policy(form)).to_dict() | about(*pair)

        return await scored(work)

    @router.get("/speakers", response_model=documents.Roster)
    def speakers() -> Document:
        """List the enrolled speakers."""
        return {"speakers": gallery.speakers()}

    @router.delete("/speakers", response_model=documents.Forgotten)
    def forget(name: Annotated[str, Query(description="The speaker's name.")]) -> Document:
        """Erase a speaker from the gallery's file."""
        gallery.forget(name)
        return {"forgotten": name}

    @router.get("/info", response_model=documents.Info)
    def info() -> Document:
        """The model and the limits."""
        return {"model": gallery.model.describe(), "limits": limits}

    return router
