"""URDFs made for tests, and the same robots in MuJoCo."""

import itertools
from xml.etree import ElementTree

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation


def words(values):
    return " ".join(repr(float(value)) for value in np.ravel(values))


def link(name, mass=None, com=(0, 0, 0), moments=(0.01, 0.02, 0.025), rpy=(0, 0, 0), extra=""):
    if mass is None:
        return f'<link name="{name}">{extra}</link>'
    xx, yy, zz = moments
    return (
        f'<link name="{name}"><inertial><origin xyz="{words(com)}" rpy="{words(rpy)}"/>'
        f'<mass value="{mass}"/><inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>'
        f"</inertial>{extra}</link>"
    )


def joint(name, kind, parent, child, xyz=(0, 0, 0), axis=(0, 1, 0), rpy=(0, 0, 0), extra=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>'
        f'<limit lower="-9" upper="9" effort="9" velocity="9"/>{extra}</joint>'
    )


def urdf(*parts):
    return f'<robot name="test">{"".join(parts)}</robot>'


DRONE = urdf(
    link("hull", 2.0),
    link("arm", 0.5, com=(0, 0, -0.2)),
    joint("shoulder", "revolute", "hull", "arm", (0, 0, -0.1)),
)


def random_urdf(seed):
    """A tree with every kind of joint, skew axes, turned inertials and joints out of order."""
    random = np.random.default_rng(seed)
    links, joints = [], []
    for index in range(12):
        mass, moments = random.uniform(0.2, 5), random.uniform(0.1, 0.2, 3)
        com, rpy, xyz, axis, turn = random.normal(0, 0.5, (5, 3))
        links.append(link(f"l{index}", mass, com, moments, rpy))
        if index:
            kind = ("revolute", "prismatic", "continuous", "fixed")[index % 4]
            parent = f"l{random.integers(index)}"
            joints.append(joint(f"j{index}", kind, parent, f"l{index}", xyz, axis, turn))
    return urdf(*links, *random.permutation(joints))


def in_mujoco(urdf_xml, root):
    """The model and data, with a free joint at the root and no geometry."""
    import mujoco

    robot = ElementTree.fromstring(urdf_xml)
    for parent in robot.iter():
        for child in list(parent):
            if child.tag in ("visual", "collision", "mujoco", "mimic", "material"):
                parent.remove(child)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    spec.compiler.fusestatic = False
    spec.body(root).add_freejoint()
    for body in spec.bodies[1:]:
        _diagonalise(body, robot.find(f"link[@name='{body.name}']/inertial"))
    model = spec.compile()
    return model, mujoco.MjData(model)


def _diagonalise(body, inertial):
    """MuJoCo's own eigen-solver stops near 1e-6, so it is handed principal axes."""
    if inertial is None:
        return
    get = inertial.find("inertia").get
    tensor = [[float(get("i" + "".join(sorted(a + b)))) for a in "xyz"] for b in "xyz"]
    moments, axes = np.linalg.eigh(tensor)
    origin = inertial.find("origin")
    rpy = [float(word) for word in (origin.get("rpy", "0 0 0")).split()]
    turn = Rotation.from_euler("xyz", rpy) * Rotation.from_matrix(axes * np.linalg.det(axes))
    body.fullinertia = np.full(6, np.nan)
    body.inertia, body.iquat = moments, np.roll(turn.as_quat(), 1)


def write_mesh(path, vertices):
    """The convex hull of some points, as a Wavefront OBJ file whose faces turn outward."""
    hull, lines = ConvexHull(vertices), [f"v {words(vertex)}" for vertex in vertices]
    for face, plane in zip(hull.simplices, hull.equations, strict=True):
        outward = np.cross(*np.diff(hull.points[face], axis=0)) @ plane[:3] > 0
        lines.append("f {} {} {}".format(*(face if outward else face[::-1]) + 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def write_box_mesh(path, low, high):
    write_mesh(path, list(itertools.product(*zip(low, high, strict=True))))
