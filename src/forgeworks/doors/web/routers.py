"""The routes of whole pages, and of the parts that their scripts fetch from under /parts."""

from forgeworks.doors.web import (
    command_center,
    diffs,
    pages,
    parts,
    recipes,
    registeros,
    session_list,
    settings,
    skills,
    tabs,
    welcome,
)

PAGE_ROUTERS = (
    pages.router,
    session_list.router,
    command_center.router,
    recipes.router,
    registeros.router,
    settings.router,
    skills.router,
    welcome.router,
)
PART_ROUTERS = (
    parts.router,
    session_list.part_router,
    tabs.router,
    diffs.router,
    recipes.part_router,
    command_center.part_router,
)
