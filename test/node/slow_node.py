"""The node as on a computer that takes 50 ms for a frame."""

import sys
import time

from centroidal_ros.human.estimator import HumanPipeline
from centroidal_ros.ros.node import main

update = HumanPipeline.update
HumanPipeline.update = lambda self, sample: time.sleep(0.05) or update(self, sample)
sys.exit(main())
