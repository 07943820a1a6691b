"""The project's embedding model. Texts that wait together share a call, and every answer is checked."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import structlog
from langchain_core.embeddings import Embeddings
from langgraph.store.base import ensure_embeddings
from numpy.typing import NDArray

from graphdock.config.store import StoreIndex
from graphdock.errors import ConfigError, Unavailable
from graphdock.project.modules import load_object

log = structlog.get_logger(__name__)

Vectors = NDArray[np.float32]
_Request = tuple[Sequence[str], asyncio.Future[Vectors]]

_KEY = "store.index.embed"
_TEXTS_IN_A_CALL = 96  # the lowest limit among the common providers
_CALLS_AT_ONCE = 4
_TIMEOUT_S = 120


class EmbeddingFailed(Unavailable):
    """The model raised, hung, or gave something other than the vectors asked for."""


def load_embedder(options: StoreIndex, root: Path) -> "Embedder":
    return Embedder(_load_model(options.embed, root), options.dims)


def _load_model(spec: str, root: Path) -> Embeddings:
    # A provider's name is one word. A file has its suffix, and a module of a package has a dot.
    source = spec.partition(":")[0]
    is_drive = len(source) == 1
    if "." in source or "/" in source or is_drive or (root / f"{source}.py").is_file():
        model = load_object(spec, root, key=_KEY)
        if inspect.isclass(model) or not (isinstance(model, Embeddings) or callable(model)):
            raise ConfigError(
                f"{_KEY}: {spec} must be a function from texts to vectors, or an Embeddings object."
            )
        return ensure_embeddings(model)
    try:
        from langchain.embeddings import init_embeddings
    except ImportError:
        raise ConfigError(f"{_KEY}: a provider's model needs langchain. Install graphdock[search].") from None
    try:
        return init_embeddings(spec)
    except Exception as error:
        raise ConfigError(f"{_KEY}: {spec} cannot be loaded: {error}") from error


class Embedder:
    """Gives vectors of length 1, or of zeros where the model does. Used on one loop."""

    def __init__(self, model: Embeddings, dims: int) -> None:
        self._model = model
        self._dims = dims
        self._waiting: list[_Request] = []
        self._callers: set[asyncio.Task[None]] = set()

    async def query(self, text: str) -> Vectors:
        async def alone() -> list[list[float]]:
            return [await self._model.aembed_query(text)]

        vector: Vectors = (await self._checked(alone(), 1))[0]
        return vector

    async def documents(self, texts: Sequence[str]) -> list[Vectors]:
        parts = [
            self._submit(texts[n : n + _TEXTS_IN_A_CALL]) for n in range(0, len(texts), _TEXTS_IN_A_CALL)
        ]
        try:
            return [vector for part in await asyncio.gather(*parts) for vector in part]
        finally:
            for part in parts:
                part.cancel()

    def _submit(self, texts: Sequence[str]) -> asyncio.Future[Vectors]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Vectors] = loop.create_future()
        self._waiting.append((texts, future))
        self._callers = {task for task in self._callers if not task.done()}
        if len(self._callers) < _CALLS_AT_ONCE:
            # A call may serve several runs, so it belongs in the trace of none.
            self._callers.add(loop.create_task(self._drain(), context=contextvars.Context()))
        return future

    async def _drain(self) -> None:
        while self._waiting:
            batch, room = [], _TEXTS_IN_A_CALL
            while self._waiting and len(self._waiting[0][0]) <= room:
                texts, future = self._waiting.pop(0)
                if not future.done():
                    batch.append((texts, future))
                    room -= len(texts)
            if batch:
                await self._answer(batch)

    async def _answer(self, batch: list[_Request]) -> None:
        texts = [text for each, _ in batch for text in each]
        try:
            vectors = await self._checked(self._model.aembed_documents(texts), len(texts))
        except EmbeddingFailed as failure:
            if len(batch) > 1:
                # One caller's text, which may be too long for the model, must not fail the others.
                await asyncio.gather(*(self._answer([request]) for request in batch))
            elif not batch[0][1].done():
                batch[0][1].set_exception(failure)
            return
        for each, future in batch:
            if not future.done():
                future.set_result(vectors[: len(each)])
            vectors = vectors[len(each) :]

    async def _checked(self, call: Awaitable[Any], count: int) -> Vectors:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                vectors = np.asarray(await call, np.float64)
        except Exception as error:
            # A provider's message may quote its key or URL, so only the log has it.
            log.warning("The embedding model failed", cause=f"{type(error).__name__}: {error}")
            raise EmbeddingFailed(
                f"The embedding model ({_KEY}) failed with {type(error).__name__}. See the server's log."
            ) from error
        if vectors.ndim != 2 or len(vectors) != count:
            raise EmbeddingFailed(f"The embedding model ({_KEY}) did not give one vector for each text.")
        if vectors.shape[1] != self._dims:
            raise EmbeddingFailed(
                f"The embedding model gave {vectors.shape[1]} dimensions; store.index.dims is {self._dims}."
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.isfinite(lengths).all():
            raise EmbeddingFailed(f"The embedding model ({_KEY}) gave a number that is not finite.")
        units: Vectors = (vectors / np.where(lengths, lengths, 1)).astype(np.float32)
        return units
