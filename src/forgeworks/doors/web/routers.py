"""The routes of whole pages, and of the parts that their scripts fetch from under /parts."""

from forgeworks.doors.web import diffs, pages, parts, registeros, tabs

PAGE_ROUTERS = (
    pages.router,
    registeros.router,
)
PART_ROUTERS = (
    parts.router,
    tabs.router,
    diffs.router,
)
