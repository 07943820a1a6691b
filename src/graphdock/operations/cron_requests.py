"""What callers may ask of crons."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, model_validator

from graphdock import wire
from graphdock.operations.requests import (
    Config,
    Limit,
    Metadata,
    Offset,
    Request,
    RunRequest,
    SortOrder,
    StreamMode,
    Text,
)
from graphdock.records import Durability, Strategy
from graphdock.wire import Json

Name = Annotated[Text, Field(min_length=1, max_length=512)]


def _storable(moment: datetime) -> datetime:
    if (moment.year, moment.month, moment.day) == (9999, 12, 31):  # in UTC it could be past the last year
        return moment.replace(day=30)
    return moment


class _Timing(Request):
    timezone: Name | None = None
    """An IANA name. Without one, the schedule is in UTC."""
    end_time: Annotated[datetime, AfterValidator(_storable)] | None = None
    enabled: bool | None = None
    on_run_completed: Literal["delete", "keep"] | None = None
    """What becomes of the thread of each run of a stateless cron."""

    _clears_end_time: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def _null_end_time_clears(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        request = validate(given)
        request._clears_end_time = isinstance(given, dict) and given.get("end_time", ...) is None
        return request

    @property
    def clears_end_time(self) -> bool:
        return self._clears_end_time

    def payload(self) -> Json:
        """The fields that belong to each run."""
        fields = self.model_dump(exclude_unset=True, exclude={"schedule", "metadata", *_Timing.model_fields})
        completion = {"on_completion": self.on_run_completed} if self.on_run_completed else {}
        payload: Json = wire.plain(fields | completion)
        return payload


class CronCreate(_Timing, RunRequest):
    schedule: Name
    """Five cron fields, or six with seconds first."""


class CronUpdate(_Timing):
    schedule: Name | None = None
    metadata: Metadata | None = None
    input: Any = None
    config: Config | None = None
    context: Json | None = None
    webhook: Text | None = None
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    multitask_strategy: Strategy | None = None
    stream_mode: StreamMode | list[StreamMode] | None = None
    stream_subgraphs: bool | None = None
    stream_resumable: bool | None = None
    durability: Durability | None = None


class CronFilter(Request):
    assistant_id: Text | None = None
    thread_id: Text | None = None
    enabled: bool | None = None
    metadata: Metadata | None = None


class CronSearch(CronFilter):
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal[
        "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"
    ] = "created_at"
    sort_order: SortOrder = "desc"
