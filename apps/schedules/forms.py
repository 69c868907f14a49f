"""The browser's form. It only reshapes what was typed: the REST serializer and the door do the checking."""

import json
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from rest_framework.exceptions import ValidationError

from apps.accounts.actors import Actor
from apps.core.problems import Problem, as_problem
from apps.core.rest import checked, parse_json
from apps.schedules import edit
from apps.schedules.models import CatchUp, Overlap, Schedule
from apps.schedules.serializers import ScheduleSerializer

PLAIN = ("name", "cron", "at", "timezone", "same_thread", "overlap", "catch_up")
#: The form's field for each part of the run request.
SHOWN_AS = {"prompt": "prompt", "engine": "engine", "repos": "repository", "notify": "slack_channel"}


def _text(placeholder: str, **options: Any) -> forms.CharField:
    return forms.CharField(required=False, widget=forms.TextInput({"placeholder": placeholder}), **options)


class ScheduleForm(forms.Form):
    name = forms.CharField(max_length=100)
    prompt = forms.CharField(widget=forms.Textarea({"rows": 4}))
    cron = _text("0 9 * * MON-FRI", label="Repeat (cron)")
    at = _text("2030-12-31 18:00", label="Or once, at")
    timezone = forms.CharField(label="Time zone", widget=forms.TextInput({"list": "zones"}))
    engine = _text("The organization's default")
    repository = _text("None")
    slack_channel = _text("None", label="Tell a Slack channel")
    overlap = forms.ChoiceField(label="If the last run is still going", choices=Overlap.choices)
    catch_up = forms.ChoiceField(label="After an outage", choices=CatchUp.choices)
    same_thread = forms.TypedChoiceField(
        label="Thread", choices=[(False, "A new one each time"), (True, "Always the same")], coerce="True".__eq__
    )
    more = forms.CharField(
        label="Other run options",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": '{"limits": {"max_cost_usd": 2}}'}),
        help_text="Any other fields of a run request, as JSON.",
    )

    def __init__(self, data: Any, schedule: Schedule | None) -> None:
        super().__init__(data, initial=_initial(schedule) if schedule else {"timezone": "UTC"})
        self.schedule = schedule

    def clean_more(self) -> dict[str, Any]:
        try:
            more = parse_json(self.cleaned_data["more"].encode() or b"{}")
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None
        if not isinstance(more, dict):
            raise forms.ValidationError("Enter a JSON object.")
        return more

    def save(self, actor: Actor) -> Schedule | None:
        """The schedule, or None with the errors on the form."""
        if not self.is_valid():
            return None
        try:
            values = checked(
                ScheduleSerializer, {**{name: self.cleaned_data[name] for name in PLAIN}, "run": self._run()}
            )
            return edit.change(actor, self.schedule, **values) if self.schedule else edit.create(actor, **values)
        except (Problem, ValidationError) as error:
            problem = as_problem(error)
        for each in problem.extra.get("errors", [{"field": "", "message": problem.detail}]):
            name = each["field"].removeprefix("run.").partition(".")[0]
            if not name or name in (*PLAIN, *SHOWN_AS):
                self.add_error(SHOWN_AS.get(name, name) or None, each["message"])
            else:
                self.add_error("more", f"{each['field'].removeprefix('run.')}: {each['message']}")
        return None

    def _run(self) -> dict[str, Any]:
        typed = self.cleaned_data
        run = dict(typed["more"])
        run["prompt"] = typed["prompt"].replace("\r\n", "\n")
        if typed["engine"]:
            run["engine"] = typed["engine"]
        if typed["repository"]:
            run["repos"] = [{"url": typed["repository"]}]
        if typed["slack_channel"]:
            run["notify"] = {"slack_channel": typed["slack_channel"]}
        return run


def _initial(schedule: Schedule) -> dict[str, Any]:
    """What has no field of its own, or says more than its field can, goes under the other options."""
    run = dict(schedule.run)
    initial = {name: getattr(schedule, name) for name in PLAIN}
    initial |= {"prompt": run.pop("prompt"), "engine": run.pop("engine", "")}
    if schedule.at:
        local = schedule.at.astimezone(ZoneInfo(schedule.timezone))
        repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
        initial["at"] = str(local) if repeated else str(local.replace(tzinfo=None)).removesuffix(":00")
    if [list(repo) for repo in run.get("repos", [])] == [["url"]]:
        initial["repository"] = run.pop("repos")[0]["url"]
    if list(run.get("notify", {})) == ["slack_channel"]:
        initial["slack_channel"] = run.pop("notify")["slack_channel"]
    return initial | {"more": json.dumps(run, ensure_ascii=False) if run else ""}
