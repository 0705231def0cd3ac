"""Sends MediaPipe's world landmarks, from a webcam or a video, as a PoseArray on `skeleton`."""

import argparse
import itertools
import sys
import time

import cv2
import mediapipe as mp
import rclpy
from geometry_msgs.msg import Point, Pose, PoseArray
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rclpy.utilities import remove_ros_args


def images(source):
    """Each BGR image with its time of capture [ns]. A video is played at its own rate."""
    capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
    if not capture.isOpened():
        sys.exit(f"Cannot open the camera or video '{source}'.")
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # an image that has queued would be stamped too late
    start_ns = time.time_ns()
    for count in itertools.count():
        if not capture.grab():
            return
        stamp_ns = time.time_ns()
        if not source.isdigit():
            stamp_ns = start_ns + round(count * 1e9 / capture.get(cv2.CAP_PROP_FPS))
            time.sleep(max(stamp_ns - time.time_ns(), 0) / 1e9)
        yield stamp_ns, capture.retrieve()[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="MediaPipe's pose_landmarker_full.task")
    parser.add_argument("source", nargs="?", default="0", help="a camera's number, or a video file")
    arguments = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    node = rclpy.create_node("mediapipe")
    publisher = node.create_publisher(PoseArray, "skeleton", qos_profile_sensor_data)
    options = mp.tasks.vision.PoseLandmarkerOptions(
        mp.tasks.BaseOptions(model_asset_path=arguments.model), mp.tasks.vision.RunningMode.VIDEO
    )
    with mp.tasks.vision.PoseLandmarker.create_from_options(options) as landmarker:
        node.get_logger().info(f"Waiting for a subscriber on {publisher.topic_name}.")
        while rclpy.ok() and not publisher.get_subscription_count():
            time.sleep(0.1)
        time.sleep(1.0)  # until it knows of us too, or the start of a video is lost
        for stamp_ns, bgr in images(arguments.source):
            image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
            people = landmarker.detect_for_video(image, stamp_ns // 1_000_000).pose_world_landmarks
            message = PoseArray()  # empty while nobody is in view
            message.header.frame_id = "camera_optical_frame"
            message.header.stamp = Time(nanoseconds=stamp_ns).to_msg()
            for each in people[0] if people else ():
                message.poses.append(Pose(position=Point(x=each.x, y=each.y, z=each.z)))
            if not rclpy.ok():
                return
            publisher.publish(message)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
