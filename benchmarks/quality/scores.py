"""Score the answers, where the file has labels."""

from collections import defaultdict
from statistics import fmean


def recall_at(depth):
    return lambda found, relevant: len(set(found[:depth]) & set(relevant)) / len(set(relevant))


def hit_at(depth):
    return lambda found, relevant: not set(found[:depth]).isdisjoint(relevant)


def report(task, collections, answers):
    matched, unmatched = defaultdict(list), []
    for collection, found in zip(collections, answers, strict=True):
        for query, ids in zip(collection["queries"], found, strict=True):
            if query.get("relevant"):
                group = f"{collection.get('name', '')} {query.get('lang', '')}".strip()
                matched[group].append((ids, query["relevant"]))
            elif "relevant" in query:
                unmatched.append(not ids)
    if len(matched) > 1:
        matched["all"] = [pair for pairs in matched.values() for pair in pairs]
    lines = [_line(name, pairs, task.measures) for name, pairs in matched.items()]
    if unmatched:
        lines.append(
            f"{'nothing matches':24} {len(unmatched):5} queries  abstains {100 * fmean(unmatched):.1f}"
        )
    return lines or [f"{sum(map(len, answers))} queries answered. The file has no labels to score them by."]


def _line(name, pairs, measures):
    figures = (f"{label} {100 * fmean(measure(*pair) for pair in pairs):.1f}" for label, measure in measures)
    return f"{name:24} {len(pairs):5} queries  {'  '.join(figures)}"
