import pytest

from supervox import SupervoxError
from supervox.model.recipe import built_in, load_recipe, parse_settings


def written(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("system", built_in())
def test_a_recipe_spelled_out_reads_back_the_same(system, tmp_path):
    recipe = load_recipe(system)
    assert recipe.name == system
    assert load_recipe(written(tmp_path, recipe.to_toml())) == load_recipe(recipe) == recipe


def test_the_systems_of_lee_et_al_are_set_as_in_their_section_5():
    gmm_ubm, glds, psk = (load_recipe(name).subsystems[0] for name in ("gmm-ubm", "glds", "psk"))
    front = gmm_ubm.frontend
    assert front == glds.frontend == psk.frontend
    assert (front.window, front.window_ms, front.shift_ms, front.rasta) == ("hamming", 30, 20, True)
    assert (front.cepstra, front.zeroth, front.deltas + front.early_deltas) == (12, "none", 2)
    assert (gmm_ubm.ubm.gaussians, gmm_ubm.ubm.by_gender, gmm_ubm.method["relevance"]) == (
        1024,
        False,
        16,
    )
    assert (psk.ubm.gaussians, psk.ubm.by_gender, psk.method["relevance"]) == (512, True, 4)
    assert glds.method["order"] == 3


def test_the_three_factor_systems_are_one_method_on_the_front_end_of_kenny_et_al():
    systems = [load_recipe(n).subsystems[0] for n in ("jfa", "mixture-jfa", "feature-mapping")]
    for each in systems:
        front = each.frontend
        assert (front.cepstra + (front.zeroth != "none")) * (
            1 + front.deltas + front.early_deltas
        ) == 26
        assert (front.normalise, each.method["name"], each.normalisation.kind) == (
            "warp",
            "jfa",
            "zt",
        )
    shapes = [(each.method["components"] > 1, each.method["rank"] > 0) for each in systems]
    assert shapes == [(False, True), (True, True), (True, False)]


def test_subsystems_inherit_from_the_base_and_the_top_level_and_take_changes(tmp_path):
    text = """\ufeffbase = "jfa"
        ubm.gaussians = 64
        [[subsystems]]
        method.rank = 7
        [[subsystems]]
        method.name = "glds"
    """
    changes = {"subsystems.1.ubm.gaussians": 32, "window-ms": 20, "seed": 5, "order": 2}
    recipe = load_recipe(written(tmp_path, text), changes)
    first, second = recipe.subsystems
    assert (recipe.name, recipe.seed, first.ubm.gaussians, second.ubm.gaussians) == (
        "mine",
        5,
        64,
        32,
    )
    assert (first.method["rank"], second.method["order"], "rank" in second.method) == (7, 2, False)
    assert first.frontend == second.frontend
    assert (first.frontend.window_ms, first.frontend.normalise) == (20, "warp")


def test_a_change_of_method_comes_before_its_settings():
    (subsystem,) = load_recipe("jfa", {"method.order": 2, "method.name": "glds"}).subsystems
    assert (subsystem.method["name"], subsystem.method["order"]) == ("glds", 2)


def test_a_subsystem_may_be_for_one_rate_only(tmp_path):
    text = 'base = "glds"\n[[subsystems]]\n[[subsystems]]\nonly_at = 16000'
    recipe = load_recipe(written(tmp_path, text))
    assert [len(recipe.at(rate).subsystems) for rate in (8000, 16000)] == [1, 2]


def test_values_are_toml_or_bare_words():
    found = parse_settings(["a=1", "b = 2.5", "c=True", "d=zt", "e=[0, 5]", 'f="x=y"'])
    assert found == {"a": 1, "b": 2.5, "c": True, "d": "zt", "e": [0, 5], "f": "x=y"}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("ubm.gausians=8", "did you mean 'ubm.gaussians'"),
        ("gmm.gaussians=8", "did you mean 'ubm.gaussians'"),
        ("method.order=2", "there is no setting 'method.order'"),
        ("iterations=2", "method.iterations or ubm.iterations"),
        ("ubm.gaussians", "write KEY=VALUE"),
        ("ubm.gaussians=0", "ubm.gaussians: .*>= 1"),
        ("ubm.gaussians=many", "ubm.gaussians: .*int"),
        ("method.relevance=nan", "method.relevance"),
        ("method.relevance=inf", "method.relevance"),
        ("method.name=jfo", "did you mean 'jfa'"),
        ("method.combine=mean", "choose from max, sum"),
        ("rate=44100", "rate: choose from"),
        ("frontend.cepstra=300", "filters"),
        ("subsystems.9.ubm.gaussians=8", "count from 0 to 0"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(assignment, message):
    with pytest.raises(SupervoxError, match=message):
        load_recipe("jfa", parse_settings([assignment]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "method.name"),
        ("[method", "not TOML"),
        ('base = "jaf"', "did you mean 'jfa'"),
        ('base = "jfa"\nsed = 1', "did you mean 'seed'"),
        ('base = "jfa"\n[umb]\ngaussians = 4', "did you mean 'ubm.gaussians'"),
        ('base = "jfa"\nfrontend = 3', "frontend"),
        ('base = "jfa"\nsubsystems = 3', r"\[\[subsystems\]\]"),
    ],
)
def test_a_bad_file_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(SupervoxError, match=f"mine.toml: .*{message}"):
        load_recipe(written(tmp_path, text))


def test_an_unknown_system_suggests_a_known_one():
    with pytest.raises(SupervoxError, match="did you mean 'gmm-ubm'"):
        load_recipe("gmm_ubm")
