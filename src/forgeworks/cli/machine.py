"""`forgeworks doctor` and `forgeworks agents`."""

from argparse import Namespace

from forgeworks.core.errors import Invalid, Unavailable
from forgeworks.core.settings import Settings
from forgeworks.operations.doctor import Doctor
from forgeworks.operations.home import open_home
from forgeworks.operations.programs import Programs
from forgeworks.sessions.agents.outside.custom import load_profiles
from forgeworks.sessions.agents.outside.installation import Installation


async def doctor(settings: Settings, _arguments: Namespace) -> None:
    failed = []
    async for verdict, subject, detail, next_step in Doctor(settings, lambda: open_home(settings)).examine():
        print(f"{verdict:5} {subject:12} {detail} {next_step}".rstrip(), flush=True)
        failed += [subject] * (verdict == "FAIL")
    if failed:
        raise Unavailable(f"Sessions cannot work until this is mended: {', '.join(failed)}.")


async def install_agents(settings: Settings, arguments: Namespace) -> None:
    profiles = {profile.name: profile for profile in load_profiles(settings.home)}
    if unknown := set(arguments.names) - set(profiles):
        raise Invalid(
            f"There is no agent to install named {min(unknown)}.", f"Choose from: {', '.join(profiles)}."
        )
    programs = Programs(settings, lambda step, _folder: print(step, flush=True))
    for name, profile in profiles.items():
        if profile.package and name in (arguments.names or profiles):
            await programs.install_agent(profile)
        elif name in arguments.names:
            Installation(settings).check(profile)  # it says how the operator installs this one
    print("Done. A running server sees them at once.")
