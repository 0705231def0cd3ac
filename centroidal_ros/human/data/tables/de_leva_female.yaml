# de Leva (1996), Table 4, female, by way of BMClab/BMC (CC-BY-4.0). These are the rows whose ends
# are joint centres: the trunk from mid-shoulder to mid-hip, the shank from knee to ankle.
head: {mass_fraction: 0.0668, com_fraction: 0.5894, gyration_radii: [0.330, 0.359, 0.318]}
trunk: {mass_fraction: 0.4257, com_fraction: 0.3782, gyration_radii: [0.379, 0.361, 0.182]}
upper_arm: {mass_fraction: 0.0255, com_fraction: 0.5754, gyration_radii: [0.278, 0.260, 0.148]}
forearm: {mass_fraction: 0.0138, com_fraction: 0.4559, gyration_radii: [0.261, 0.257, 0.094]}
hand: {mass_fraction: 0.0056, com_fraction: 0.7474, gyration_radii: [0.531, 0.454, 0.335]}
thigh: {mass_fraction: 0.1478, com_fraction: 0.3612, gyration_radii: [0.369, 0.364, 0.162]}
shank: {mass_fraction: 0.0481, com_fraction: 0.4352, gyration_radii: [0.267, 0.263, 0.092]}
foot: {mass_fraction: 0.0129, com_fraction: 0.4014, gyration_radii: [0.299, 0.279, 0.139]}
