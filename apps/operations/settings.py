_LOGO = "/static/timeline/logo.svg"
#: For each of Unfold's shades: the grey's lightness, then the accent's lightness and chroma. They match the timeline.
_SHADES = {
    "50": (98, 97, 0.01),
    "100": (96, 94, 0.03),
    "200": (92.5, 88, 0.06),
    "300": (87, 80, 0.1),
    "400": (71, 74, 0.13),
    "500": (52, 70, 0.15),
    "600": (43, 52, 0.2),
    "700": (36, 46, 0.19),
    "800": (28, 40, 0.16),
    "900": (19, 34, 0.13),
    "950": (14, 26, 0.09),
}

UNFOLD = {
    "SITE_TITLE": "UseAgent",
    "SITE_HEADER": "UseAgent",
    "SITE_ICON": _LOGO,
    "SITE_FAVICONS": [{"rel": "icon", "href": _LOGO}],
    "SHOW_HISTORY": False,
    "STYLES": ["/static/operations/admin.css"],
    "COLORS": {
        "base": {name: f"oklch({grey}% 0.008 279)" for name, (grey, _, _) in _SHADES.items()},
        "primary": {name: f"oklch({light}% {chroma} 279)" for name, (_, light, chroma) in _SHADES.items()},
    },
    "DASHBOARD_CALLBACK": "apps.operations.dashboard.describe",
    "SIDEBAR": {"navigation": "apps.operations.menu.groups"},
}
FORMAT_MODULE_PATH = "apps.operations.formats"
