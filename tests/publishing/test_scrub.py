import pytest
from studies import Study, texts

from rubricate.reports.scrub import Scrubber
from rubricate.study.load import load_study


@pytest.fixture(scope="module")
def scrub(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("scrub"), texts(1), providers={"local": {}})
    return Scrubber(load_study(root=study.folder))


@pytest.mark.parametrize(
    "text",
    [
        "vllm serve ${model} --port ${port} --api-key hunter2",
        "HF_TOKEN=hunter2 llama-server --port ${port}",
        "client = OpenAI(api_key='hunter2')",
        'os.environ["MY_API_KEY"] = "hunter2"',
        'PASSWORD: str = "hunter2"',
        '{"Authorization": "Bearer hunter2hunter2"}',
        "https://me:hunter2@host/v1",
        "https://host/v1?version=2&key=hunter2",
        "sk-ant-hunter2hunter2hunter2",
        "-m /home/hunter2/model.gguf",
        "file:///Users/hunter2/data",
    ],
)
def test_a_secret_or_a_home_folder_is_removed(scrub, text):
    assert "hunter2" not in scrub(text)
    assert ("${port}" in scrub(text)) == ("${port}" in text)


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/home/page?id=3",
        'api_key=os.environ["KEY"], max_tokens=5, key="topic"',
        "The task-specific-prompt-version is a risk-free change.",
    ],
)
def test_other_text_is_left_alone(scrub, text):
    assert scrub(text) == text
