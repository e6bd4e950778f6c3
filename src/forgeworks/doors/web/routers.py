"""The routes of whole pages, and of the parts that their scripts fetch from under /parts."""

from forgeworks.doors.web import pages, parts

PAGE_ROUTERS = (pages.router,)
PART_ROUTERS = (parts.router,)
