from tests.corpus.store.conftest import store  # noqa: F401
