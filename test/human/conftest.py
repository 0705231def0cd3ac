import pytest


@pytest.fixture(params=[True, False], ids=["live", "offline"])
def live(request):
    return request.param
