"""Which clips a simulated robot performs, before and after their repair. Prints Markdown.

python -m benchmarks.clips URDF CLIP...
"""

import sys
import tempfile
import time
from pathlib import Path

import centroidal_ros as cr
from centroidal_ros.clips.repair import performable
from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.plant import Plant, Reference
from centroidal_ros.control.trial import Trial
from centroidal_ros.recordings.clips.pickles import dump_pickle


def performance(plant: Plant, clip: Path, noise: bool = False) -> str:
    reference = Reference(plant, *performable(str(clip), plant.robot))
    outcome = run_trial(plant, Trial(noise=noise), clip=reference)
    return f"falls at {outcome.time:.1f} s" if outcome.fell else f"yes, {outcome.joint_error:.2f}"


def main(urdf: str, *clips: str) -> None:
    plant, cpu, length = Plant.load(urdf), 0.0, 0.0
    print("| Clip | As published | Repaired | Repaired, with noise |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for clip in map(Path, clips):
            start = time.process_time()
            entry, repaired = cr.repair(clip, urdf)[0], Path(folder, "repaired.pkl")
            cpu, length = cpu + time.process_time() - start, length + entry["frames"] / entry["fps"]
            repaired.write_bytes(dump_pickle(entry["arrays"]))
            runs = (clip, False), (repaired, False), (repaired, True)
            cells = (performance(plant, *run) for run in runs)
            print(f"| `{clip.stem}` | {' | '.join(cells)} |", flush=True)
    print(f"\nA second of motion took {cpu / length:.2f} s of CPU to repair.")


if __name__ == "__main__":
    main(*sys.argv[1:])
