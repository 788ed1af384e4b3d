"""The ways in which a log is damaged on its way to a maintainer. Each takes the text and a random source."""

import re
import textwrap

NOISE = "".join(f"step {step} loss {1 / (step + 1):.4f} error 0.2 failed batches 0\n" for step in range(30))


def _each_line(text, change):
    return "".join(f"{change(index, line)}\n" for index, line in enumerate(text.splitlines()))


def crlf(text, random):
    return text.replace("\n", "\r\n")


def colours(text, random):
    return re.sub(
        r"[A-Za-z]+", lambda word: f"\x1b[1;31m{word[0]}\x1b[0m" if random.random() < 0.2 else word[0], text
    )


def ci_timestamps(text, random):
    form = random.choice(
        [
            "2026-03-02T10:15:{:02}.0079190Z ",
            "[2026-03-02T10:15:{:02}.123Z] ",
            "tests (3.12)\tRun pytest\t2026-03-02T10:15:{:02}.0079190Z ",
            "2026-03-02T10:15:{:02}.123456Z 01E ",
            "[10:15:{:02}] ",
            "Mar 02 10:15:{:02} box python[311]: ",
            "#14 3.{:03} ",
        ]
    )
    return _each_line(text, lambda index, line: form.format(index % 60) + line)


LABELS = [
    "{}: ",
    "[rank{}]: ",
    "[1,{}]<stderr>:",
    "(Trainer pid=41{}, ip=10.0.0.7) ",
    "[{}] ",
    "worker-{}  | ",
]


def rank_prefix(text, random):
    label = random.choice(LABELS).format(3)
    return _each_line(text, lambda _, line: label + line)


def interleaved_workers(text, random):
    label = random.choice(LABELS)
    streams = [
        [label.format(rank) + line for line in each.splitlines()]
        for rank, each in enumerate((NOISE, text, text))
    ]
    lines = []
    while streams := [each for each in streams if each]:
        lines.append(random.choice(streams).pop(0))
    return "\n".join(lines) + "\n"


def progress_bar(text, random):
    bars = (
        f"\rtrain: {done:3}%|{'█' * (done // 10):10}| {done}/100 [00:05<00:09, 2.1it/s]" for done in range(40)
    )
    return "".join(bars) + text


def noise_around(text, random):
    return NOISE + text.rstrip("\n") + "\n" + NOISE


def hard_wrap(text, random):
    width = random.choice([80, 100, 120])
    return _each_line(
        text, lambda _, line: "\n".join(line[start : start + width] for start in range(0, len(line), width))
    )


def word_wrap(text, random):
    width = random.choice([72, 80, 100])
    return _each_line(text, lambda _, line: "\n".join(textwrap.wrap(line, width, break_on_hyphens=False)))


def joined_lines(text, random):
    return text.replace("\n", " ") + "\n"


def lost_indentation(text, random):
    return _each_line(text, lambda _, line: line.lstrip())


def markdown_escapes(text, random):
    return re.sub(r"([\[\]*_])", r"\\\1", text)


def smart_quotes(text, random):
    text = re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text)
    return re.sub(r"'([^'\n]*)'", "\u2018\\1\u2019", text).replace("...", "\u2026").replace(" --", " \u2013")


def links(text, random):
    return re.sub(
        r"https://[\w./#-]+|\b\w+\.py\b", lambda found: f"[{found[0]}](http://{found[0][-9:]})", text
    )


def html_entities(text, random):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def forum_thread(text, random):
    paste = random.choice(
        [f"```\n{text}\n```", textwrap.indent(text, "    "), _each_line(text, lambda _, line: f"> {line}")]
    )
    return (
        "Hi all, I get an error: the compiler dies and I have no idea why. It failed twice.\n\n"
        f"{paste}\n\nReply from a maintainer\n\nThanks! Which version is that? Could you try again?\n\n"
        f"Same thing on the new one:\n\n```text\n{text}\n```\nAny idea?\n"
    )


EDITOR = [markdown_escapes, smart_quotes, links, html_entities, forum_thread]
LAYOUT = [hard_wrap, word_wrap, joined_lines, lost_indentation]
LAUNCHER = [rank_prefix, interleaved_workers, progress_bar, noise_around]
TRANSPORT = [ci_timestamps, colours, crlf]
ALL = [*EDITOR, *LAYOUT, *LAUNCHER, *TRANSPORT]
