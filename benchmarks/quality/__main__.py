"""Run the product's search on a file of collections, and write what it answers. No language model is called.

    {"collections": [{"name", "documents": [{"id", "text"}], "queries": [{"text", "relevant": [ids]}]}]}

A document may add `speaker`, `session` and `date`. `relevant` is optional, and is read only to print the scores.
"""

import argparse
import json
import sys
from pathlib import Path

import uvloop

from benchmarks.quality.bench import fresh_index, wait_for_vectors
from benchmarks.quality.scores import report
from benchmarks.quality.tasks import TASKS
from forgeworks.core.errors import Problem


async def predict(task, collections):
    answers = []
    for collection in collections:
        async with fresh_index() as (_home, index):
            await task.load(index, collection["documents"])
            await wait_for_vectors(index)
            ids = {str(document["id"]): document["id"] for document in collection["documents"]}
            found = [await task.ask(index, query["text"], ids) for query in collection["queries"]]
        answers.append([[ids[key] for key in keys] for keys in found])
    return answers


def read(path):
    try:
        collections = json.loads(path.read_bytes())["collections"]
        for collection in collections:
            texts = [each["text"] for each in (*collection["documents"], *collection["queries"])]
            if not all(isinstance(text, str) for text in texts) or not all(
                "id" in each for each in collection["documents"]
            ):
                raise ValueError("every document needs an id, and every text must be a string")
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(
            f"Cannot read {path} as collections ({type(error).__name__}: {error}). See --help for the shape."
        )
    return collections


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.quality",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--predictions", type=Path, metavar="OUT", help="a JSON list: each query's ranked ids, in order"
    )
    arguments = parser.parse_args()
    task, collections = TASKS[arguments.task], read(arguments.file)
    try:
        answers = uvloop.run(predict(task, collections))
        print(*report(task, collections, answers), sep="\n")
        if arguments.predictions:
            arguments.predictions.parent.mkdir(parents=True, exist_ok=True)
            arguments.predictions.write_text(json.dumps([ids for each in answers for ids in each]) + "\n")
    except (Problem, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
