import subprocess
import sys


def test_the_import_is_light_and_a_person_needs_neither_ros_nor_pinocchio():
    code = """
import sys
import centroidal_ros as cr
assert "numpy" not in sys.modules
sys.modules.update(dict.fromkeys(("rclpy", "pinocchio", "pandas", "rosbags")))
assert len(cr.analyze("demo:human")) > 100
"""
    subprocess.run([sys.executable, "-c", code], check=True)
