import pytest

from gradcheck.operations import FRAMEWORKS, Framework


@pytest.fixture(params=FRAMEWORKS)
def each_framework(request):
    framework = Framework(request.param)
    with framework.in_float64():
        yield framework
