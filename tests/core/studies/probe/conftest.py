import pytest

from support.probing import tiny_embedding


@pytest.fixture(scope="module")
def embedding(tmp_path_factory):
    """The folder of a stand-in embedding model, with a model store of its own."""
    folder = tmp_path_factory.mktemp("embedding")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VCHECK_MODELS", str(folder / "models"))
        yield str(tiny_embedding(folder / "tiny"))
