# Winter, Biomechanics and Motor Control of Human Movement, Table 4.1 (after Dempster), by way of
# BMClab/BMC (CC-BY-4.0). It has no radii for the trunk and none about long axes: those are de
# Leva's, the mean of both sexes, rescaled for the head and foot, whose ends differ here.
head: {from: mid_shoulder, to: head, mass_fraction: 0.081, com_fraction: 1.0,
       gyration_radii: [0.495, 0.495, 0.281]}
trunk: {mass_fraction: 0.497, com_fraction: 0.5, gyration_radii: [0.3815, 0.3595, 0.1895]}
upper_arm: {mass_fraction: 0.028, com_fraction: 0.436, gyration_radii: [0.322, 0.322, 0.153]}
forearm: {mass_fraction: 0.016, com_fraction: 0.43, gyration_radii: [0.303, 0.303, 0.1075]}
hand: {mass_fraction: 0.006, com_fraction: 0.506, gyration_radii: [0.297, 0.297, 0.368]}
thigh: {mass_fraction: 0.1, com_fraction: 0.433, gyration_radii: [0.323, 0.323, 0.1555]}
shank: {mass_fraction: 0.0465, com_fraction: 0.433, gyration_radii: [0.302, 0.302, 0.097]}
foot: {from: ankle, to: toe, mass_fraction: 0.0145, com_fraction: 0.5,
       gyration_radii: [0.475, 0.475, 0.19]}
