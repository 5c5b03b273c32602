import pytest

from supervox.errors import SupervoxError
from supervox.experiment.design import load_design
from supervox.model.recipe import load_recipe


def sizes(design):
    methods = [system.recipe.subsystems[0].method for system in design.systems]
    return [(method["components"], method["rank"]) for method in methods]


def test_a_sweep_gives_every_combination_of_each_table():
    sweep = [{"method": {"components": [1, 2]}, "rank": [3, 4]}, {"components": 5, "rank": 0}]
    design = load_design({"systems": [{"system": "jfa", "sweep": sweep}]}, 10, None)
    assert sizes(design) == [(1, 3), (1, 4), (2, 3), (2, 4), (5, 0)]
    assert design.systems[-1].name == "jfa components=5 rank=0"


def test_narrower_settings_win_however_they_are_spelled():
    own = {"system": "jfa", "name": "own", "settings": {"gaussians": 8}}
    table = {"settings": {"ubm": {"gaussians": 4}, "seed": 1}, "systems": ["jfa", own]}
    design = load_design(table, 10, {"seed": 2})
    assert [s.recipe.subsystems[0].ubm.gaussians for s in design.systems] == [4, 8]
    assert [s.recipe.seed for s in design.systems] == [2, 2]
    assert "seed=2" in design.notes[-1]


def test_recipes_are_found_beside_the_experiment(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "jfa"\nmethod.rank = 7')
    (tmp_path / "study.toml").write_text('systems = ["mine.toml"]')
    design = load_design(tmp_path / "study.toml", 10, None)
    assert (design.title, design.systems[0].name, sizes(design)) == ("study", "mine", [(1, 7)])


def test_lee_has_the_papers_systems_without_normalisation():
    parts = [system.recipe.subsystems[0] for system in load_design("lee", 10, None).systems]
    assert [part.method["name"] for part in parts] == ["gmm-ubm", "glds", "psk"]
    assert {part.normalisation.kind for part in parts} == {"none"}


def test_kenny_at_the_papers_sizes():
    design = load_design("kenny", 10, {"sizes": "paper"})
    unimodal = [(1, rank) for rank in (25, 50, 100, 200)]
    assert sizes(design)[:9] == [*unimodal, (8, 40), (16, 20), (32, 10), (64, 5), (64, 0)]
    for system in design.systems:
        [part] = system.recipe.subsystems
        assert (part.ubm.gaussians, part.ubm.by_gender) == (2048, True)
        assert (part.method["eigenvoices"], part.method["combine"]) == (0, "max")
        assert (part.frontend.normalise == "warp") != ("unwarped" in system.name)
    assert design.baselines["16×20 unwarped"] == "1×100 unwarped"


@pytest.mark.parametrize(("recordings", "gaussians"), [(100, 64), (1122, 256), (12_018, 2048)])
def test_kenny_scales_to_the_corpus_and_says_so(recordings, gaussians):
    design = load_design("kenny", recordings, None)
    assert design.systems[0].recipe.subsystems[0].ubm.gaussians == gaussians
    assert f"scaled to a background of {recordings:,} recordings" in design.notes[-1]
    assert len({p * r for p, r in sizes(design) if p > 1 and r}) == 1


def test_a_name_cannot_lead_out_of_the_folder():
    design = load_design({"systems": [{"system": "jfa", "name": "../../x/y"}]}, 10, None)
    assert design.systems[0].files == ["scores/x-y.tsv", "recipes/x-y.toml"]
    assert design.systems[0].recipe == load_recipe("jfa")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("leee", {}, "did you mean 'lee'"),
        ("kenny", {"sizes": "papers"}, "did you mean 'paper'"),
        ("kenny", {"rank": 3}, "would undo what defines '1×2'"),
        ("lee", {"ubm.gausians": 3}, "did you mean 'ubm.gaussians'"),
        ("lee", {"baseline": "pks"}, "none of its systems is named 'pks'"),
        ({}, {}, "has no systems"),
        ({"sytems": ["jfa"]}, {}, "did you mean 'systems'"),
        ({"systems": [{"system": "jfa", "swep": {}}]}, {}, "did you mean 'sweep'"),
        ({"systems": ["jfa", {"system": "psk", "name": "JFA"}]}, {}, "would share their files"),
        ({"systems": [{"system": "jfa", "sweep": {"rank": []}}]}, {}, "has no values"),
        ({"systems": [{"system": "jfa", "sweep": {"rank": [1] * 999}}]}, {}, "the most is 200"),
        ({"systems": ["jfa"], "false_accepts": [5]}, {}, "false_accepts"),
    ],
)
def test_mistakes_are_explained(source, settings, message):
    with pytest.raises(SupervoxError, match=message):
        load_design(source, 10, settings)
