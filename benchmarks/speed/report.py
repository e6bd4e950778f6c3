"""The samples' medians as a Markdown table."""

from statistics import median

FIGURES = {
    "warm_turn": ("Warm turn to first token, ms", "0.5x"),
    "long_turn": ("The same after 2,000 messages, ms", "0.25x"),
    "messages_sent": ("Messages that such a turn sends to the model", ""),
    "page_first": ("Its page, until the last reply is in view: first visit, ms", "0.5x"),
    "page_again": ("The same, with the browser's cache, ms", "0.5x"),
    "page_scripts": ("JavaScript on that page, kB", "100"),
    "first_reply": ("Process start to first reply, ms", "0.5x of nanobot, not run here"),
    "idle_rss": ("Idle RSS, MiB", "0.5x"),
    "list_sessions": ("List 500 sessions, ms", "0.5x"),
    "read_messages": ("Read 2,000 messages, ms", "0.5x"),
    "streams_cpu": ("20 sessions x 200 chunks: CPU, ms", "0.33x"),
    "streams_rss": ("The same: peak RSS, MiB", "0.33x"),
    "delay_p50": ("The same: delay p50, ms", ""),
    "delay_p99": ("The same: delay p99, ms", "2x"),
    "command": ("Command `true`, ms", "1x of OpenHands, not run here"),
    "changed_files": ("Changed files, ms", "1x"),
    "diff": ("One diff, ms", "1x"),
}


def table(our_samples, their_samples):
    lines = ["| Measure | ForgeWorks | opencode | Ratio | Target |", "|---|--:|--:|--:|---|"]
    for figure, (title, target) in FIGURES.items():
        ours, theirs = median_of(figure, our_samples), median_of(figure, their_samples)
        if ours or theirs:
            ratio = f"{ours / theirs:.2f}x" if ours and theirs else ""
            lines.append(f"| {title} | {shown(ours)} | {shown(theirs)} | {ratio} | {target} |")
    return "\n".join(lines)


def median_of(figure, samples):
    values = [sample[figure] for sample in samples if figure in sample]
    return median(values) if values else None


def shown(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
