"""What an audit writes: JSON, the rows of its ranking, what to keep, and new clips."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from centroidal_ros.clips.batch import Auditor, Failure, Outcomes, Result
from centroidal_ros.clips.findings import KEEP
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.recordings.atomic import is_json_like, writing_text
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import printable
from centroidal_ros.recordings.clips.files import ClipFile, open_clip_file
from centroidal_ros.recordings.clips.interpret import read_clip
from centroidal_ros.recordings.clips.rewrite import is_repair, is_retiming, retimed

JSON_START = rb'{\s*"clips": \[\s*(]|{\s*"name": .*"faults_per_frame")'
KEEP_LIST = rb"(?i)([^\n]*\.(pkl|pickle|joblib|np[yz]|csv)[^\n,]*\n)+[^\n]*\Z"
_OPTIONAL_KEYS = "retimed_velocity_limits", "changes", "original"
_MAX_REASONS = 5


def headline(result: Result) -> dict[str, str]:
    """The figures of one row of the ranking, by label."""

    def show(key: str, form: str, scale: float = 1.0) -> str:
        value = result.figures[key]
        return "–" if value is None else form.format(scale * value)

    torques = result.figures["torque_limits"].values()
    judged = result.figures["infeasible"] is not None
    return {
        "Faults/frame": show("faults_per_frame", "{:.2f}"),
        "Length": show("frames", "{:.1f} s", 1 / result.figures["fps"]),
        "Gait": result.figures["gait"],
        "Gravity": show("gravity_ratio", "{:.3f} g"),
        "Infeasible": show("infeasible", "{:.0%}"),
        "Hovering": show("hovering", "{:.0%}"),
        "Penetration": show("ground_penetration", "{:.1f} cm", 100),
        "Sliding": show("foot_sliding", "{:.1f} cm/s", 100),
        "Torque": f"{max(torques):.0%}" if torques else "ok" if judged else "–",
        "Format": "FAULT" if result.figures["format_faults"] else "ok",
        "Verdict": result.figures["verdict"],
    }


def titles(results: Sequence[Result]) -> list[str]:
    """Each clip's name, with its file where the name alone would not lead to it."""
    counts = Counter(result.figures["name"] for result in results)

    def title(name: str, path: Path) -> str:
        if counts[name] > 1:
            return f"{name} ({printable(str(path))})"
        stem = printable(path.stem)
        return name if stem in name else f"{name} ({printable(path.name)})"

    return [title(result.figures["name"], result.path) for result in results]


def entries(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The JSON's, of clips that are best first."""

    def entry(result: Result) -> dict[str, Any]:
        return {
            **result.figures,
            "file": str(result.path),
            "findings": [finding.text for finding in result.findings],
            "places": [[each._asdict() for each in finding.places] for finding in result.findings],
            "faults": result.faults,
            **({"original": entry(result.original)} if result.original else {}),
        }

    return [entry(result) | {"rank": rank} for rank, result in enumerate(results, start=1)]


def write_json(path: Path, results: Sequence[Result], failures: Sequence[Failure]) -> None:
    failed = [{"file": str(failure.path), "error": failure.error} for failure in failures]
    content = {"clips": entries(results), "failed": failed}
    known = {**content, "clips": [content["clips"][0] | dict.fromkeys(_OPTIONAL_KEYS)]}
    with writing_text(path, lambda old: is_json_like(old, known)) as file:
        print(json.dumps(content, indent=1), file=file)


def write_keep_list(path: Path, results: Sequence[Result]) -> None:
    """A line for each clip to keep: its file and, if that holds others too, a tab and its name."""
    counts = Counter(result.path for result in results)
    with writing_text(path, KEEP_LIST) as file:
        for result in results:
            if result.figures["verdict"] == KEEP:
                name = [result.figures["name"]] * (counts[result.path] > 1)
                print(result.path, *name, sep="\t", file=file)


def write_retimed(
    targets: Mapping[Path, Path], results: Sequence[Result], auditor: Auditor, given: float | None
) -> Iterator[str]:
    """Write each file with a clip whose factor is known or `given`, and say what that does."""
    flown = [result for result in results if given or result.figures["retime_factor"]]
    left = [r.figures for r in results if r.figures["why_not_retime"] and not given]
    reasons = [f"{each['name']}: {each['why_not_retime']}" for each in left[:_MAX_REASONS]]
    reasons += [f"and {len(left) - len(reasons)} more"] * (len(left) > len(reasons))
    why = f"{'; '.join(reasons)}. --retime-factor X sets a speed of your own."
    if not flown:
        raise InputError(f"Nothing to retime. {why} Audit without --retime for the findings.")
    for file, clips in reread(flown, auditor):
        resample = file.kind != "pickle"
        changed = {
            r.key: retimed(clip, given or r.figures["retime_factor"], resample) for r, clip in clips
        }
        targets[file.path].parent.mkdir(parents=True, exist_ok=True)
        file.write(targets[file.path], changed, is_retiming)
        for result, clip in clips:
            factor = given or result.figures["retime_factor"]
            rate = f"resampled at {clip.fps:g}" if resample else f"now {clip.fps * factor:.2f}"
            broken = {
                j: each * factor for j, each in result.speed_shares.items() if each * factor > 1
            }
            result.figures["retimed_velocity_limits"] = broken
            peaks = ", ".join(f"{name} {share:.0%}" for name, share in broken.items())
            yield (
                f"Retimed {clip.name} by {factor:.3f} ({rate} fps) to {targets[file.path]}. "
                f"It breaks {f'velocity limits: {peaks}' if broken else 'no velocity limit'}."
            )
    if left:
        yield f"Not retimed: {len(left)} of {len(results)} clips. {why}"


def reread(
    results: Sequence[Result], auditor: Auditor
) -> Iterator[tuple[ClipFile, list[tuple[Result, Clip]]]]:
    """The clips behind some results, a file at a time."""
    by_file: dict[Path, dict[Any, Result]] = defaultdict(dict)
    for result in results:
        by_file[result.path][result.key] = result
    for path, wanted in by_file.items():
        file = open_clip_file(path)
        entries = [entry for entry in file.entries() if entry.key in wanted]
        clips = [read_clip(path, entry, auditor.model, auditor.options) for entry in entries]
        yield file, [(wanted[e.key], clip) for e, clip in zip(entries, clips, strict=True)]


def write_repaired(outcomes: Outcomes, target: Path) -> Outcomes:
    """Write one file's repaired clips. Their results then name the new file."""
    results = [each for each in outcomes if isinstance(each, Result)]
    failures = [each for each in outcomes if isinstance(each, Failure)]
    try:
        if changed := {result.key: result.fields for result in results if result.fields}:
            target.parent.mkdir(parents=True, exist_ok=True)
            open_clip_file(results[0].path).write(target, changed, is_repair)
    except (CentroidalError, OSError) as error:
        return [*failures, Failure(results[0].path, str(error))]
    return [*failures, *(result._replace(path=target, fields=None) for result in results)]
