from tests.pipeline.conftest import in_process  # noqa: F401
