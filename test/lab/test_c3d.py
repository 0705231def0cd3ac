"""C3D files, written and checked by a second library."""

import math
import struct

import ezc3d
import numpy as np
import pytest
from lab_trials import RATE, Y_UP, joints, markers, points_of, worst, write_c3d
from numpy.testing import assert_allclose
from recording_helpers import keypoints_of, opened
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.recordings.lab.c3d import C3dFile
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import Event
from examples.make_c3d import c3d_of

FRAMES = 120
STANDING = np.tile((0.0, 0.0, 700.0), (2 * FRAMES, 1)), np.zeros((2 * FRAMES, 3))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trial.c3d"


def test_points_and_times_are_the_files_own(path):
    points = {name: track @ Y_UP for name, track in markers().items()}
    points["LASI"][30:40] = np.nan
    file = c3d_of(points, RATE)
    file["header"]["points"]["first_frame"] = 600  # counted from 0
    file.write(str(path))
    assert worst(points_of(path)) < 0.001
    assert_allclose(keypoints_of(path)[0] / 1e9, 10 + np.arange(FRAMES) / RATE)


def test_a_long_trial_keeps_its_frames_and_times_in_order(path):
    passes = CHUNK_ROWS // FRAMES + 1
    write_c3d(path, {name: np.tile(track, (passes, 1)) for name, track in joints().items()})
    assert_allclose(keypoints_of(path)[0] / 1e9, np.arange(passes * FRAMES) / RATE)
    assert worst(points_of(path)[-FRAMES:]) < 0.001


def from_processor(whole, processor):
    """An Intel file of floats, as a DEC or a MIPS processor would have written it."""
    data = bytearray(whole)

    def convert(start, count, size):
        values = np.frombuffer(whole, {2: "<i2", 4: "<f4"}[size], count, start)
        if processor == "MIPS":
            values = values.byteswap()
        elif size == 4:  # its exponent is two greater, and its halves are in the other order
            values = (4 * values).view("<u2").reshape(-1, 2)[:, ::-1]
        data[start : start + count * size] = values.tobytes()

    for start, count, size in (2, 5, 2), (12, 1, 4), (16, 2, 2), (20, 1, 4), (294, 4, 2):
        convert(start, count, size)
    data[515], place = {"DEC": 85, "MIPS": 86}[processor], 516
    while whole[place]:
        length, key = struct.unpack_from("bb", whole, place)
        link = place + 2 + abs(length)
        convert(link, 1, 2)
        if key > 0 and whole[link + 2] in (2, 4):
            shape = whole[link + 4 : link + 4 + whole[link + 3]]
            convert(link + 4 + len(shape), math.prod(shape), whole[link + 2])
        place = link + int.from_bytes(whole[link : link + 2], "little")
    frames = 512 * (whole[16] - 1)
    convert(frames, (len(whole) - frames) // 4, 4)
    return data


@pytest.mark.parametrize("processor", ["DEC", "MIPS"])
def test_a_file_from_another_processor(path, processor):
    write_c3d(path, markers(), reaction=STANDING, events=[(0.5, "Left", "Foot Strike")])
    path.write_bytes(from_processor(path.read_bytes(), processor))
    assert worst(points_of(path)) < 0.001
    assert_allclose(opened(path).plates.at(np.array([10**9])).force, [(0, 0, 700)], atol=1e-3)
    assert opened(path).events == (Event(0.5, "left", "contact"),)


def test_a_rate_that_is_no_whole_number(path):
    reaction = [np.repeat(each, 5, axis=0) for each in STANDING]
    recording = opened(write_c3d(path, markers(), 59.94, reaction=reaction))
    assert_allclose(recording.plates.at(np.array([10**9])).force, [(0, 0, 700)], atol=1e-3)


def test_over_255_points_and_no_unit(path):
    unlabelled = {f"*{number}": np.ones((FRAMES, 3)) for number in range(260)}
    write_c3d(path, unlabelled | markers(), parameters={"POINT:UNITS": ["?"]})
    assert worst(points_of(path)) < 0.001


def test_motion_analysis_has_its_names_in_the_descriptions(path):
    full = {"KNE": ".Knee", "KNM": ".Knee.Medial", "ANK": ".Ankle", "MED": ".Ankle.Medial"}
    names = [name[0] + full.get(name[1:], name[1:]) for name in markers()]
    file = c3d_of(markers(), RATE)
    file["parameters"]["POINT"]["LABELS"]["value"] = [n.replace(".", "").upper()[:4] for n in names]
    file["parameters"]["POINT"]["DESCRIPTIONS"]["value"] = names
    file.write(str(path))
    assert worst(points_of(path), slice(4, 8)) < 1e-5  # which takes the medial markers


def test_theia_gives_the_joints_by_its_segments(path):
    segments = {"thigh": "hip", "shank": "knee", "foot": "ankle", "toes": "toe"}
    segments |= {"uarm": "shoulder", "larm": "elbow", "hand": "wrist"}
    origins = {
        f"{side[0]}_{segment}_4X4": joints()[f"{side}_{joint}"]
        for side in ("left", "right")
        for segment, joint in segments.items()
    }
    poses = np.tile(np.eye(4)[..., None, None], (len(origins), FRAMES))
    poses[:3, :3] = Rotation.from_euler("z", -90, degrees=True).as_matrix()[..., None, None]
    poses[:3, 3] = 1000 * np.transpose(list(origins.values()), (2, 0, 1))
    file = c3d_of({"other": joints()["left_hip"]}, RATE)
    file["data"]["rotations"] = poses
    for name, value in ("RATE", [float(RATE)]), ("LABELS", list(origins)):
        file.add_parameter("ROTATION", name, value)
    file.add_parameter("THEIA3D", "LHEEL_POS", [0.0, -0.04, -0.05])
    file.write(str(path))
    points = points_of(path)
    assert worst(points, slice(12)) < 1e-4
    assert_allclose(points[:, 12] - points[:, 6], [(-0.04, 0, -0.05)] * FRAMES, atol=1e-6)


def test_a_plate_past_the_255th_channel_has_its_own_scale(path):
    channels = np.zeros((300, 2 * FRAMES))
    channels[292] = -700.0
    write_plate(path, 2, channels, (0.0, 0.0, 0.0), CHANNEL=np.c_[291:297])
    whole = path.read_bytes()
    start = whole.index(np.ones(45, "f4").tobytes(), whole.index(b"SCALE2"))
    path.write_bytes(whole[:start] + np.full(45, 2, "f4").tobytes() + whole[start + 180 :])
    assert_allclose(opened(path).plates.at(np.array([0])).force, [(0, 0, 1400)], atol=0.01)


@pytest.mark.parametrize("last", [2**16 - 1, 70_000 - 2**16])
def test_more_frames_than_the_header_can_count(path, last):
    whole = bytearray(write_c3d(path, {"A": np.ones((32, 3))}).read_bytes())
    start = 512 * (whole[16] - 1)
    whole[8:10] = last.to_bytes(2, "little")
    path.write_bytes(whole[:start] + whole[start : start + 16] * 70_000)
    assert sum(map(len, C3dFile(path).points())) == 70_000


def test_a_header_that_miscounts_the_channels_gives_way_to_the_parameters(path):
    whole = bytearray(write_c3d(path, markers(), reaction=STANDING).read_bytes())
    whole[4] += 4
    path.write_bytes(whole)
    assert worst(points_of(path)) < 0.001


def test_a_parameter_may_be_there_twice(path):
    whole = write_c3d(path, markers(), parameters={"NOTES:AAAA": 1.0, "NOTES:BBBB": 2.0})
    path.write_bytes(whole.read_bytes().replace(b"BBBB", b"AAAA"))
    log = RecordingLog()
    assert worst(points_of(path, log)) < 0.001 and not log.problems()


def test_the_subject_and_mass_come_from_the_file(path):
    write_c3d(path, markers(), parameters={"SUBJECTS:NAMES": ["Anna"], "PROCESSING:Bodymass": 61.5})
    assert opened(path).people == ("Anna",)
    assert opened(path).settings.body_mass == 61.5
    assert opened(path, parameters={"body_mass": 70.0}).settings.body_mass == 70.0


def test_events_in_the_spellings_of_several_makers(path):
    events = [(0.5, "Left", "Foot Strike"), (0.75, "", "RTO"), (1.0, "General", "Event")]
    events += [(1.25, "Right", "RHS"), (1.5, "", "LOFF")]
    assert opened(write_c3d(path, markers(), events=events)).events == (
        Event(0.5, "left", "contact"),
        Event(0.75, "right", "toe_off"),
        Event(1.25, "right", "contact"),
        Event(1.5, "left", "toe_off"),
    )


def write_plate(path, kind, channels, origin, **more):
    """One plate on a step, turned by 30°."""
    corners = np.array([(300, 200, 0), (-300, 200, 0), (-300, -200, 0), (300, -200, 0)])
    corners = Rotation.from_euler("xz", (180, 30), degrees=True).apply(corners)
    corners += 900, 400, 170
    file = c3d_of(markers(), RATE, STANDING)
    file["data"]["analogs"] = channels[None]
    file["parameters"]["ANALOG"]["LABELS"]["value"] = [f"c{n}" for n in range(len(channels))]
    own = {"TYPE": [kind], "CORNERS": corners.T[..., None], "ORIGIN": np.c_[list(origin)]}
    for name, value in (own | {"CHANNEL": np.c_[1 : len(channels) + 1]} | more).items():
        file["parameters"]["FORCE_PLATFORM"][name]["value"] = value
    file.write(str(path))


@pytest.mark.parametrize(
    "kind, means, origin",
    [
        (2, (50, 50, -700, 3e4, 3e4, 5e3), (2.0, -3.0, -40.0)),
        (2, (50, 50, -700, 3e4, 3e4, 5e3), (-2.0, 3.0, 40.0)),
        (3, (30, 20, 40, 10, -100, -250, -150, -200), (120.0, 200.0, -45.0)),
        (4, (50, 50, -700, 3e4, 3e4, 5e3), (2.0, -3.0, -40.0)),
    ],
)
def test_plates_agree_with_the_second_library(path, kind, means, origin):
    random = np.random.default_rng(kind)
    channels = np.c_[list(means)] * random.uniform(0.6, 1.4, (len(means), 2 * FRAMES))
    matrix = np.eye(6) + np.triu(random.normal(0, 0.001, (6, 6)))
    write_plate(
        path, kind, channels, origin, **{"CAL_MATRIX": matrix[..., None]} if kind == 4 else {}
    )
    (theirs,) = ezc3d.c3d(str(path), extract_forceplat_data=True)["data"]["platform"]
    ours = opened(path).plates.at(keypoints_of(path)[0])
    assert_allclose(ours.force, theirs["force"].T[::2], atol=0.01)
    assert_allclose(ours.points[:, 0], theirs["center_of_pressure"].T[::2] / 1000, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_plate_that_gives_its_centre_of_pressure_and_either_force(path, sign):
    channels = np.c_[[0, 0, 700.0 * sign, 100, 0, 0]].repeat(2 * FRAMES, axis=1)
    write_plate(path, 1, channels, (0.0, 0.0, 0.0))
    reading = opened(path).plates.at(np.array([0]))
    assert_allclose(reading.force, [(0, 0, 700)], atol=0.01)
    assert_allclose(reading.cop, [(0.9 + 0.05 * 3**0.5, 0.45)], atol=1e-5)


def test_unusable_plates_cost_only_themselves(path):
    write_plate(path, 21, np.ones((6, 2 * FRAMES)), (0.0, 0.0, 0.0))
    log = RecordingLog()
    assert opened(path, log).plates is None and "type 21" in log.warnings["unusable plates"]
    assert worst(points_of(path)) < 0.001


def test_a_file_that_is_cut_short_gives_what_it_has(path):
    whole = write_c3d(path, markers()).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    log = RecordingLog()
    count = len(points_of(path, log))
    assert 50 < count < 60 and f"{count} of 120 frames" in log.warnings["truncated file"]
    for content, cause in ((whole[:700], "cut short"), (b"", "not a C3D"), (b"a,b\n", "not a C3D")):
        path.write_bytes(content)
        with pytest.raises(cr.CentroidalError, match=cause):
            opened(path)


def test_a_damaged_header_is_read_or_refused_in_one_line(path):
    events = [(0.5, "Left", "Foot Strike")]
    whole = write_c3d(path, markers(), reaction=STANDING, events=events).read_bytes()
    random, refused = np.random.default_rng(0), 0
    for trial in range(60):
        damaged = bytearray(whole)
        for place in random.integers(0, 24, 1) if trial % 3 == 0 else random.integers(512, 2000, 3):
            damaged[place] = random.integers(256)
        path.write_bytes(damaged)
        try:
            recording = opened(path)
            stamps_ns = next(recording.tracks()).stamps_ns
            assert not recording.plates or len(recording.plates.at(stamps_ns).cop) == len(stamps_ns)
        except cr.CentroidalError as error:
            assert "\n" not in str(error)
            refused += 1
    assert 10 < refused < 55
