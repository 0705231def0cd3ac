"""A bag of the node's inputs, read through the same intakes as the node uses."""

import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import Sample, SkeletonTrack
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.messages.inputs import Intake, robot_intake, skeleton_intake
from centroidal_ros.messages.inputs.intake import TF
from centroidal_ros.messages.inputs.skeleton import person_name
from centroidal_ros.messages.playback import Publication
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.bags.storage import RawMessage
from centroidal_ros.recordings.bags.survey import Survey
from centroidal_ros.recordings.bags.types import decoder
from centroidal_ros.recordings.lab.npy import assume_layout
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import ReadOptions, Recording, Track
from centroidal_ros.recordings.spool import Spool
from centroidal_ros.settings import Settings

_CHECKED_FRAMES = 300  # to check an assumed layout with


class BagRecording(Recording):
    takes = ("topics",)

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        self._bag = Bag(path, health)
        survey = Survey(self._bag, options, health)
        self._routes = survey.routes
        self._intake: Intake | None = None
        self._spool: Spool | None = None
        super().__init__(str(self._bag.path), survey.parameters, options, health)
        if size := survey.unnamed_points:
            self.parameters |= assume_layout(size, self._first_frames, self.name, health)
            self.settings = Settings.from_parameters(self.parameters)

    @property
    def world_frame(self) -> str:
        return (self._intake and self._intake.world_frame) or super().world_frame

    def samples(self) -> Iterator[Sample]:
        if self._spool and not self.settings.follows_everyone:
            yield from self._spool.of(self.settings.person_id)
            return
        if self.settings.is_robot:
            self._intake = robot_intake(self.settings, self.model, self.health)
        else:
            self._intake = skeleton_intake(self.settings, self.layout, self.health)
        yield from self._read(self._intake, self.health)

    def everyone(self) -> list[str]:
        samples: Iterator[Any] = self.samples()
        self._spool = Spool((person_name(sample.person_id), sample) for sample in samples)
        return list(self._spool.offsets)

    def _first_frames(self, layout: Layout) -> Array:
        silent = Health()
        samples = self._read(skeleton_intake(self.settings, layout, silent), silent)
        positions = [each.positions for each in itertools.islice(samples, _CHECKED_FRAMES)]
        return np.reshape(positions, (-1, len(layout.names), 3))

    def _read(self, intake: Intake, health: Health) -> Iterator[Any]:
        decoders = {
            topic: decoder(self._bag.topics[topic], fast=True)
            for topic, role in self._routes.items()
            if role in intake.topics
        }
        time_ns = 0
        intake.arrival_ns = lambda: time_ns
        for time_ns, topic, data in self._messages(decoders):  # noqa: B007 (the lambda reads it)
            role = self._routes[topic]
            try:
                yield from intake.read(role, decoders[topic](data))
            except InputError as error:
                health.drop(f"bad {role} message", f"Skipped a message on {topic}. {error}")

    def tracks(self) -> Iterator[Track]:
        samples: Iterator[Any] = self.samples()
        if self.settings.is_robot:
            yield from samples  # separate streams, which the estimator aligns
            return
        runs = itertools.groupby(
            samples, lambda each: (each.person_id, each.frame_to_world is None)
        )
        for (person, in_world), run in runs:
            while chunk := list(itertools.islice(run, CHUNK_ROWS)):
                stamps_ns, positions, _, poses = zip(*chunk, strict=True)
                to_world = None if in_world else np.array(poses)
                yield SkeletonTrack(np.array(stamps_ns), np.array(positions), person, to_world)

    def publications(self) -> Iterator[Publication]:
        for time_ns, topic, data in self._messages(self._routes.keys() | {TF}):
            if topic != TF or b"centroidal" not in data:  # the node sends its own frames again
                role = self._routes.get(topic, topic)
                yield Publication(time_ns, role, self._bag.topics[topic].name, data)

    def _messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """In order of time. A message that triggers output follows the others of its time."""
        held: RawMessage | None = None
        for message in self._bag.messages(topics):
            triggers = self._routes.get(message[1]) in ("joint_states", "skeleton")
            if held and (triggers or message[0] != held[0]):
                yield held
                held = None
            if triggers:
                held = message
            else:
                yield message
        if held:
            yield held
