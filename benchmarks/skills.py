"""Time the skill registry with 2,000 skills, or with the skills of a folder or tar archive that you name."""

import argparse
import shutil
import tarfile
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.server import Server
from tests.support.skills import Skills, manifest, write_files

from .speed.product import expect
from .speed.report import shown

SKILLS, REPEATS = 2_000, 9


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.skills", description=__doc__)
    parser.add_argument("source", nargs="?", type=Path)
    source = parser.parse_args().source
    with tempfile.TemporaryDirectory(prefix="skills-") as folder:
        fill(staged := Path(folder, "staged"), source)
        server = Server(Path(folder, "server")).start()
        try:
            measure(server, staged)
        finally:
            server.close()


def fill(folder, source):
    if source is None:
        write_files(folder, dict(map(generated, range(SKILLS))))
    elif source.is_dir():
        shutil.copytree(source, folder, symlinks=True)
    else:
        with tarfile.open(source) as archive:
            archive.extractall(folder, filter="data")


def generated(number):
    header = f"permissions: [repository.read]\nrequires: {{bins: [git, tool-{number % 50}]}}\n"
    description = f"Handles case {number} of the procedure, and says when an agent should reach for it. " * 2
    return f"skill-{number}/SKILL.md", manifest(f"skill-{number}", "A step.\n" * 500, description, header)


def measure(server, staged):
    admin, files = Skills(server.admin), sum(path.name.lower() == "skill.md" for path in staged.rglob("*"))
    (server.home / ".agents").mkdir(exist_ok=True)
    staged.rename(server.home / ".agents" / "skills")
    print("| Measure | ms |\n|---|--:|")
    row("First sync", lambda: admin.sync(source="house"), repeats=1)
    found = server.admin.ok("GET", "/api/v1/skills?source=house&limit=2000")["items"]
    row("A sync that finds nothing new", lambda: admin.sync(source="house"), repeats=3)
    for title, path in {
        "List them all": "/api/v1/skills?limit=2000",
        "List by a word": f"/api/v1/skills?q={found[-1]['name']}",
        "Show one": f"/api/v1/skills/{found[-1]['key']}",
        "The catalogue's page": "/skills",
    }.items():
        row(title, lambda path=path: expect(server.admin.get(path).is_success, f"{path} failed"))
    skipped = [problem for source in admin.sync(source="house") for problem in source["problems"]]
    print(f"\nLoaded {len(found)} skills from {files} SKILL.md files. Skipped: {skipped or 'none'}.")


def row(title, action, repeats=REPEATS):
    samples = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        samples.append((time.perf_counter() - began) * 1000)
    print(f"| {title} | {shown(median(samples))} |")


if __name__ == "__main__":
    main()
