# de Leva (1996), Table 4, male, by way of BMClab/BMC (CC-BY-4.0). These are the rows whose ends
# are joint centres: the trunk from mid-shoulder to mid-hip, the shank from knee to ankle.
head: {mass_fraction: 0.0694, com_fraction: 0.5976, gyration_radii: [0.362, 0.376, 0.312]}
trunk: {mass_fraction: 0.4346, com_fraction: 0.4310, gyration_radii: [0.384, 0.358, 0.197]}
upper_arm: {mass_fraction: 0.0271, com_fraction: 0.5772, gyration_radii: [0.285, 0.269, 0.158]}
forearm: {mass_fraction: 0.0162, com_fraction: 0.4574, gyration_radii: [0.276, 0.265, 0.121]}
hand: {mass_fraction: 0.0061, com_fraction: 0.7900, gyration_radii: [0.628, 0.513, 0.401]}
thigh: {mass_fraction: 0.1416, com_fraction: 0.4095, gyration_radii: [0.329, 0.329, 0.149]}
shank: {mass_fraction: 0.0433, com_fraction: 0.4395, gyration_radii: [0.251, 0.246, 0.102]}
foot: {mass_fraction: 0.0137, com_fraction: 0.4415, gyration_radii: [0.257, 0.245, 0.124]}
