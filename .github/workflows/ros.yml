# Builds with colcon and runs all tests, as a user with ROS 2 from apt would.
# The tests on public recordings skip themselves, since those are not in this repository.
name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  colcon:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-latest
    container: ros:${{ matrix.distro }}-ros-base
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      DEBIAN_FRONTEND: noninteractive
      PIP_BREAK_SYSTEM_PACKAGES: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/centroidal_ros

      - name: Install the dependencies
        run: |
          apt-get update
          apt-get upgrade -y
          apt-get install -y python3-pip
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          # ROS's binaries are built for numpy 1. Our settings need pytest 7, and ROS's plugins
          # for pytest break on later ones.
          pip install "numpy<2" "pytest>=7,<8" c3d ezc3d lz4 mcap mujoco proxsuite rosbags threadpoolctl zstandard

      - name: Build
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          colcon build

      - name: Test
        run: |
          source install/setup.bash
          python3 -c "import launch_ros"  # without it the launch tests would skip
          colcon test --event-handlers console_direct+ --return-code-on-test-failure --pytest-args -rs
