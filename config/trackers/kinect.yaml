# Azure Kinect: a sphere per joint on /body_tracking_data, in depth_camera_link (y down).
# Its driver starts at 5 fps with tracking off. Launch it with
#   body_tracking_enabled:=true fps:=30 depth_mode:=NFOV_UNBINNED
/**:
  ros__parameters:
    input: marker_array
    skeleton:
      layout: kinect32
      # person_id: "1"  # a marker's id divided by 100; by default the first seen
    # A camera's pose is seldom known to a centimetre, so the floor is taken from the feet.
    ground_from_feet: true
