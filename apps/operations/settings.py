_LOGO = "/static/timeline/logo.svg"
_SHADES = {50: (97, 1), 100: (94, 3), 200: (88, 6), 300: (80, 10), 400: (74, 13), 500: (70, 15), 600: (52, 20)}
_SHADES |= {700: (46, 19), 800: (40, 16), 900: (34, 13), 950: (26, 9)}

UNFOLD = {
    "SITE_TITLE": "UseAgent",
    "SITE_HEADER": "UseAgent",
    "SITE_ICON": _LOGO,
    "SITE_FAVICONS": [{"rel": "icon", "href": _LOGO}],
    "SHOW_HISTORY": False,
    "STYLES": ["/static/operations/admin.css"],
    "COLORS": {
        "primary": {str(name): f"oklch({light}% {chroma / 100} 279)" for name, (light, chroma) in _SHADES.items()}
    },
    "DASHBOARD_CALLBACK": "apps.operations.dashboard.describe",
    "SIDEBAR": {"navigation": "apps.operations.menu.groups"},
}
FORMAT_MODULE_PATH = "apps.operations.formats"
