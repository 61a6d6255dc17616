"""Finding, starting and stocking real Ollama and llama-server processes, under `.servers/`."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

REPOSITORY = Path(__file__).parents[2]
HOME = REPOSITORY / ".servers"
CONVERTER = REPOSITORY.parent / "shared" / "tools" / "smolvlm_to_gguf.py"
# The runner of Ollama 0.24.0 crashes on some AVX-512 processors.
PACKAGES = {"ollama": "ollama=0.20.7=cpu*", "llama-server": "llama.cpp=*=cpu*"}
VISION_MODELS = {
    "smolvlm-256m": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "smolvlm-500m": "HuggingFaceTB/SmolVLM-500M-Instruct",
}
TEXT_MODELS = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
# A last message from the assistant is left open, as in the templates of Ollama's own library.
CHATML = (
    "{{- range $i, $_ := .Messages }}{{- $last := eq (len (slice $.Messages $i)) 1 }}"
    "<|im_start|>{{ .Role }}\n{{ .Content }}"
    '{{ if not (and $last (eq .Role "assistant")) }}<|im_end|>\n'
    "{{ if $last }}<|im_start|>assistant\n{{ end }}{{ end }}{{ end }}"
)


def find(name):
    """The program, from $CUSP_SERVERS_BIN or the PATH, or else installed from conda-forge."""
    prefix = HOME / name
    for folder in (os.environ.get("CUSP_SERVERS_BIN"), os.environ["PATH"], str(prefix / "bin")):
        if folder and (found := shutil.which(name, path=folder)):
            return found
    if not shutil.which("micromamba"):
        pytest.fail(f"{name} is missing: install it or micromamba, or set CUSP_SERVERS_BIN")
    command = ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", PACKAGES[name]]
    subprocess.run(command, check=True)
    return str(prefix / "bin" / name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, ready_url, environment=None):
    """Run a server, in a process group of its own, from when `ready_url` answers."""
    HOME.mkdir(exist_ok=True)
    log = HOME / f"{Path(command[0]).name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not _answers(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start: see {log}")
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def converted(name):
    """The folder with a vision model's GGUF files."""
    folder = HOME / "gguf" / name
    if not (folder / "Modelfile").exists():
        if not CONVERTER.exists():
            pytest.skip("needs ../shared/tools/smolvlm_to_gguf.py to convert SmolVLM")
        subprocess.run([sys.executable, CONVERTER, VISION_MODELS[name], folder], check=True)
    return folder


class Ollama:
    """An Ollama server whose models and keys stay under `.servers/`."""

    def __init__(self):
        self.program = find("ollama")
        self.url = f"http://127.0.0.1:{free_port()}"
        self.environment = os.environ | {
            "HOME": str(HOME / "home"),
            "OLLAMA_HOST": self.url,
            "OLLAMA_MODELS": str(HOME / "models"),
            "OLLAMA_MAX_LOADED_MODELS": "4",
            "OLLAMA_NO_CLOUD": "1",
        }
        (HOME / "home").mkdir(parents=True, exist_ok=True)

    def serving(self):
        return serving([self.program, "serve"], f"{self.url}/api/version", self.environment)

    def model(self, name):
        """`name`, after importing the model if the server lacks it."""
        if httpx.post(f"{self.url}/api/show", json={"model": name}, trust_env=False).is_success:
            return name
        if name in VISION_MODELS:
            self._create(name, converted(name))
        else:
            self._import_safetensors(name)
        return name

    def _import_safetensors(self, name):
        from huggingface_hub import snapshot_download

        source = snapshot_download(TEXT_MODELS[name], allow_patterns=["*.json", "*.safetensors"])
        folder = HOME / "import" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            for file in filter(Path.is_file, Path(source).iterdir()):
                shutil.copyfile(file, folder / file.name)  # Ollama follows no link out of a folder
            modelfile = f'FROM .\nTEMPLATE """{CHATML}"""\nPARAMETER stop <|im_end|>\n'
            (folder / "Modelfile").write_text(modelfile)
            self._create(name, folder, "--quantize", "q8_0")
        finally:
            shutil.rmtree(folder)

    def _create(self, name, folder, *arguments):
        command = [self.program, "create", name, "-f", "Modelfile", *arguments]
        done = subprocess.run(
            command, cwd=folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-2000:]


@contextmanager
def llama_server(name, slots):
    """llama-server with a vision model; gives the url of its OpenAI-compatible API."""
    folder, port = converted(name), free_port()
    command = [find("llama-server"), "-m", folder / "model.gguf", "--alias", name]
    command += ["--mmproj", folder / "mmproj.gguf", "--host", "127.0.0.1", "--port", str(port)]
    command += ["-np", str(slots), "-kvu", "-c", "4096"]
    with serving(command, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"
