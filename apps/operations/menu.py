"""The admin's sidebar. A model that is not named here still appears, in a group that fits its kind of page."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

#: Each group's models, in order, with their Material Symbols.
GROUPS = {
    "Work": {
        "run": "play_circle",
        "thread": "forum",
        "approval": "verified_user",
        "task": "task_alt",
        "schedule": "schedule",
        "sandbox": "deployed_code",
    },
    "Set-up": {
        "engine": "smart_toy",
        "modelconnection": "cable",
        "secret": "lock",
        "gitcredential": "commit",
        "environment": "dns",
        "allowedhost": "public",
        "budget": "savings",
        "retention": "auto_delete",
    },
    "Integrations": {
        "tool": "build",
        "poller": "engineering",
        "webhook": "webhook",
        "delivery": "send",
        "workspace": "workspaces",
        "channel": "tag",
        "link": "link",
        "post": "chat",
    },
    "Access": {
        "organization": "domain",
        "member": "group",
        "invite": "mail",
        "apikey": "key",
        "user": "person",
        "auditentry": "history",
    },
    "Records": {
        "outboxrow": "outbox",
        "command": "input",
        "charge": "receipt_long",
        "artifact": "inventory_2",
        "upload": "upload",
        "workpiece": "description",
        "memory": "book_2",
        "pullrequest": "merge",
        "child": "account_tree",
        "firing": "alarm",
        "checkpoint": "save",
        "release": "rocket_launch",
    },
}


def groups(request: HttpRequest) -> list[dict[str, Any]]:
    models = [each for app in admin.site.get_app_list(request) for each in app["models"]]
    placed: dict[str, list[tuple[int, dict[str, Any]]]] = {title: [] for title in GROUPS}
    for model in sorted(models, key=lambda each: str(each["name"])):
        name, editable = model["model"]._meta.model_name, model["perms"]["add"] or model["perms"]["change"]
        title = next((title for title in GROUPS if name in GROUPS[title]), "Set-up" if editable else "Records")
        icon = GROUPS[title].get(name, "tune" if editable else "list")
        link = _link(model["name"], model["admin_url"], icon, request.path.startswith(model["admin_url"]))
        placed[title].append(([*GROUPS[title], name].index(name), link))
    top = [_link("Overview", "/admin/", "monitoring", request.path == "/admin/"), _link("Timeline", "/", "arrow_back")]
    rest = [
        {
            "title": title,
            "collapsible": title != "Work",
            "items": [link for _, link in sorted(links, key=lambda x: x[0])],
        }
        for title, links in placed.items()
    ]
    return [{"items": top}, *rest]


def _link(title: str, address: str, icon: str, active: bool = False) -> dict[str, Any]:
    return {"title": title, "link": address, "icon": icon, "active": active}
