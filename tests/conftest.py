import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test touches the user's own cache or gallery."""
    os.environ["SUPERVOX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "speech").is_dir():
        pytest.skip("the reference material in ../shared is not here")
    return folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A folder of synthetic voices, with background.tsv, eval.tsv and eval-trials.tsv."""
    from supervox.synthetic import write_corpus

    return write_corpus(tmp_path_factory.mktemp("corpus"), background_speakers=24, seconds=4)


@pytest.fixture(scope="session")
def calibrated(corpus):
    """The default system, trained on the synthetic voices."""
    import supervox

    return supervox.train(corpus / "background.tsv", settings={"ubm.gaussians": 32})


@pytest.fixture
def cli(capsys):
    """Run the command line in this process; gives (exit status, stdout, stderr)."""
    from supervox.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code or 0, *capsys.readouterr()

    return run
