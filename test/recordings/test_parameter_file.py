import pytest

from centroidal_ros.errors import SettingsError
from centroidal_ros.recordings.parameter_file import parse_override, read_parameter_file

NESTED = "{body_mass: 70, skeleton: {scale: 1e-3}, payloads.bag: {mass: 2.5, at: head}}"
FLAT = {
    "body_mass": 70,
    "skeleton.scale": 0.001,
    "payloads.bag.mass": 2.5,
    "payloads.bag.at": "head",
}
TWO_PEOPLE = """
/**: {ros__parameters: {gravity: 9.8, body_mass: 1.0}}
/a/centroidal: {ros__parameters: {body_mass: 60.0}}
b: {centroidal: {ros__parameters: {body_mass: 80.0}}}
"""


def read(tmp_path, text, *node):
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig")
    return read_parameter_file(tmp_path / "params.yaml", *node)


@pytest.mark.parametrize(
    "key", ["centroidal", "/centroidal", "/**", "/lab/centroidal", "/**/centroidal"]
)
def test_nested_and_dotted_names_are_read_under_any_key_of_the_node(tmp_path, key):
    text = f"{key}: {{ros__parameters: {NESTED}}}\nrviz: {{ros__parameters: {{body_mass: 1}}}}"
    assert read(tmp_path, text) == FLAT


def test_a_plain_mapping_is_taken_as_the_parameters(tmp_path):
    assert read(tmp_path, NESTED) == FLAT


@pytest.mark.parametrize(
    ("node", "mass"), [("/a/centroidal", 60), ("/b/centroidal", 80), ("/c", 1)]
)
def test_a_named_node_gets_its_own_section_over_the_wildcard(tmp_path, node, mass):
    assert read(tmp_path, TWO_PEOPLE, node) == {"gravity": 9.8, "body_mass": mass}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_PEOPLE, "several nodes: a/centroidal, b/centroidal"),
        ("centriodal: {ros__parameters: {lag: 0.1}}", "'centriodal', but none for"),
        ("/**:\n  ros__parameters: {lag: 0.1}\n  body_mass: 3", "outside of ros__parameters"),
        ("a: 1\nb: [1,\n", "line 3 is not valid YAML"),
        ("", "no parameters"),
        ("a: &a {b: *a}", "nested too deeply"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "value"),
    [("x:=70", 70), ("x:=1e-3", 0.001), ("x:=[-1.1, 0.0]", [-1.1, 0.0]), ("x:=true", True),
     ("x:=winter", "winter"), ("x:=", ""), ("centroidal:x:='7'", "7")],
)  # fmt: skip
def test_an_override_is_typed_as_ros_types_it(text, value):
    assert parse_override(text) == ("x", value)


def test_an_override_without_its_operator_is_refused():
    with pytest.raises(SettingsError, match="NAME:=VALUE"):
        parse_override("lag=0.1")
