import pytest
from fastbow import core
from fastbow.cli.demo import standard_library_passages
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
# For a longer, random search: pytest --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=3000
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def passages():
    return standard_library_passages()


@pytest.fixture(scope="session")
def texts(passages):
    """Enough real text for threads to start, with other scripts mixed in."""
    extras = ["", " ΟΔΟΣ naïve 中文", "", " Ёлка İstanbul 😀 ™", ""]
    return [passage.text + extras[number % 5] for number, passage in enumerate(passages)]


@pytest.fixture(params=core.simd_levels())
def simd_level(request):
    before = core.simd_level()
    core.use_simd(request.param)
    yield request.param
    core.use_simd(before)
