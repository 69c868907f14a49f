from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar

from django.conf import settings
from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.commands.requests import RunRequest, read_request
from apps.core.rest import Strict, StrictModel
from apps.schedules.fire import timing_of
from apps.schedules.models import Firing, Schedule
from apps.schedules.timing import Timing, read_cron, read_time, read_zone

T = TypeVar("T")


def _read(name: str, reader: Callable[[], T]) -> T:
    try:
        return reader()
    except ValueError as error:
        raise serializers.ValidationError({name: [str(error)]}) from None


class TypedTime(serializers.DateTimeField):
    """Stays text until the zone is known."""

    def to_internal_value(self, value: Any) -> Any:
        return serializers.CharField(max_length=60, allow_blank=True).run_validation(value)


@extend_schema_field(RunRequest)
class RunField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        request = read_request(data)
        if "on_busy" in request:
            raise serializers.ValidationError({"on_busy": ["A schedule says this with `overlap`."]})
        return request


class TimingSerializer(Strict):
    cron = serializers.CharField(max_length=200, required=False, allow_blank=True, allow_null=True)
    at = TypedTime(required=False, allow_null=True, help_text="One time, in place of `cron`. Without an offset, local.")
    timezone = serializers.CharField(max_length=60, required=False, help_text="An IANA name. UTC by default.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if "timezone" in data:
            data["timezone"] = _read("timezone", lambda: read_zone(data["timezone"]))
        if self.partial and not data.keys() & {"cron", "at"}:
            return data
        cron, at = " ".join((data.get("cron") or "").split()), data.get("at")
        if bool(cron) == bool(at):
            raise serializers.ValidationError({"cron": ["Give either a cron line, or `at` for a single time."]})
        if cron:
            _read("cron", lambda: read_cron(cron))
        zone = data.get("timezone") or getattr(self.instance, "timezone", "UTC")
        return data | {"cron": cron, "at": _read("at", lambda: read_time(at, zone)) if at else None}


class ScheduleSerializer(TimingSerializer, StrictModel):
    run = RunField()
    owner = serializers.CharField(source="member", read_only=True)
    description = serializers.SerializerMethodField()
    url = serializers.SerializerMethodField()

    class Meta:
        model = Schedule
        read_only_fields = ["pause_reason", "next_at", "failures", "thread_id"]
        fields = [
            *("id", "name", "cron", "at", "timezone", "description", "run", "same_thread", "overlap", "catch_up"),
            *("enabled", "owner", *read_only_fields, "created_at", "url"),
        ]

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            data = {
                k: v.strip().lower() if k in ("overlap", "catch_up") and type(v) is str else v for k, v in data.items()
            }
        return super().to_internal_value(data)

    def get_description(self, schedule: Schedule) -> str:
        return timing_of(schedule).describe()

    def get_url(self, schedule: Schedule) -> str:
        return schedule_url(schedule)


class FiringSerializer(serializers.ModelSerializer[Firing]):
    class Meta:
        model = Firing
        fields = [
            *("id", "planned_at", "created_at", "manual", "count", "outcome", "reason", "detail"),
            *("run_id", "thread_id", "run_status"),
        ]


class PreviewQuery(serializers.Serializer[Any]):
    after = TypedTime(required=False)
    count = serializers.IntegerField(min_value=1, max_value=1000, default=5)


class PreviewSerializer(serializers.Serializer[Any]):
    results = serializers.ListField(child=serializers.DateTimeField())
    timezone = serializers.CharField()
    description = serializers.CharField()


def preview(timing: Timing, *, count: int, after: str = "") -> dict[str, Any]:
    moment = _read("after", lambda: read_time(after, timing.timezone, exact=False)) if after else timezone.now()
    times = list(islice(timing.after(moment), count))
    return {"results": times, "timezone": timing.timezone, "description": timing.describe()}


def schedule_url(schedule: Schedule) -> str:
    return f"{settings.PUBLIC_URL}/schedules/{schedule.id}"
