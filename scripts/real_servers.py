"""Installs and starts real model servers on a CPU, on loopback: Triton, and a VLM behind `transformers serve`.

Both live in one virtual environment under .tools/. Every command first installs what it lacks. `install` also gives
KServe, MLServer and LitServe an environment each, in which the tests run tests/support/frameworks.
"""

import argparse
import fcntl
import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "triton_models"
TOOLS = ROOT / ".tools"
VENV = TOOLS / "servers"
VLM_FOLDER = TOOLS / "smolvlm"
HOST = "127.0.0.1"

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SITE_PACKAGES = VENV / "lib" / f"python{PYTHON_VERSION}" / "site-packages"
TRITON = SITE_PACKAGES / "pytriton" / "tritonserver"

TRITON_WHEEL = "nvidia-pytriton==0.7.0"
TRITON_PYTHONS = ("3.11", "3.12")
# onnx is for the tests, which make their own model files.
PACKAGES = ("torch==2.13.0", "transformers[serving]", "onnx")
MONAI = "monai==1.6.*"
FRAMEWORKS = {
    "kserve": ("kserve==0.21.*",),
    "mlserver": ("mlserver==1.7.*",),
    "litserve": ("litserve==0.2.*", "numpy", "pillow", "pydicom", "python-multipart"),
}
ZERO_SHOT_CHECKPOINT = "google/siglip-base-patch16-224"
VLM_CHECKPOINT = "HuggingFaceTB/SmolVLM-256M-Instruct"
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def require_supported_machine() -> None:
    library, version = platform.libc_ver()
    if sys.platform != "linux" or library != "glibc" or tuple(map(int, version.split(".")[:2])) < (2, 35):
        sys.exit(
            "NVIDIA's Triton wheel needs Linux with glibc 2.35 or later (Debian 12, Ubuntu 22.04); "
            "on this machine, serve triton_models/ from NVIDIA's container, as docs/triton.md shows."
        )
    if PYTHON_VERSION not in TRITON_PYTHONS:
        sys.exit(
            f"NVIDIA's Triton wheel needs numpy 1, which has no build for Python {PYTHON_VERSION}; "
            f"run this script with Python {' or '.join(TRITON_PYTHONS)}."
        )


def run(purpose: str, *command: str | Path) -> str:
    print(f"Real servers: {purpose} ...", file=sys.stderr)
    result = subprocess.run(command, env=os.environ | NO_TELEMETRY, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stderr[-2000:]}\nCould not {purpose}; mend the cause above and run this again.")
    return result.stdout.strip()


def install_packages() -> None:
    requirements = MODELS / "requirements.txt"
    wanted = "\n".join([sys.base_prefix, TRITON_WHEEL, *PACKAGES, requirements.read_text()])
    stamp = VENV / "installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    require_supported_machine()
    run("make a virtual environment", sys.executable, "-m", "venv", VENV)
    pip = (VENV / "bin" / "python", "-m", "pip", "install")
    run("install Triton", *pip, "--no-deps", TRITON_WHEEL)
    run("install PyTorch and transformers", *pip, *PACKAGES, "-r", requirements)
    shutil.copy(
        TRITON / "python_backend_stubs" / PYTHON_VERSION / "triton_python_backend_stub", TRITON / "backends/python"
    )
    stamp.write_text(wanted)


def install_monai() -> None:
    """The tests check surface distances against it. It needs only what the servers have already."""
    if not (SITE_PACKAGES / "monai").exists():
        run("install MONAI", VENV / "bin" / "python", "-m", "pip", "install", "--no-deps", MONAI)


def install_frameworks() -> None:
    uv = (sys.executable, "-m", "uv")
    for name, packages in FRAMEWORKS.items():
        venv, wanted = TOOLS / name, "\n".join([sys.base_prefix, *packages])
        stamp = venv / "installed"
        if not stamp.exists() or stamp.read_text() != wanted:
            run(f"make an environment for {name}", *uv, "venv", "--allow-existing", "--python", sys.executable, venv)
            run(f"install {name}", *uv, "pip", "install", "--python", venv / "bin" / "python", *packages)
            stamp.write_text(wanted)


def download(checkpoint: str) -> Path:
    program = (
        "import sys, huggingface_hub as hub\n"
        "print(hub.snapshot_download(sys.argv[1], ignore_patterns=['onnx/*', '*.bin']))"
    )
    return Path(run(f"download {checkpoint}", VENV / "bin" / "python", "-c", program, checkpoint))


def install_vlm() -> None:
    """SmolVLM cuts each image into 17 tiles, which is too slow for a CPU. This copy looks at one."""
    settings_file = VLM_FOLDER / "preprocessor_config.json"
    if settings_file.exists() and (VLM_FOLDER / "model.safetensors").exists():
        return
    snapshot = download(VLM_CHECKPOINT)
    shutil.rmtree(VLM_FOLDER, ignore_errors=True)
    VLM_FOLDER.mkdir()
    for file in snapshot.iterdir():
        if file.is_file() and file.name != settings_file.name:
            (VLM_FOLDER / file.name).symlink_to(file.resolve())
    settings = json.loads((snapshot / settings_file.name).read_text())
    settings_file.write_text(json.dumps(settings | {"do_image_splitting": False, "size": {"longest_edge": 512}}))


def require_free(port: int) -> None:
    """gRPC shares a port that is in use, and two servers would then answer in turn."""
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            sys.exit(f"{HOST}:{port} is in use; stop that server or choose another with --port.")


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    # A folder named `triton` in the working directory breaks `import torch`.
    os.chdir(TOOLS)
    path = f"{VENV / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    # PyTorch's threads otherwise spin while they wait, which is ruinous on cores shared with a client.
    defaults = {"OMP_WAIT_POLICY": "PASSIVE"}
    os.execve(command[0], command, defaults | os.environ | NO_TELEMETRY | {"PATH": path} | environment)


def start_triton(port: int, repository: Path, triton_flags: list[str]) -> NoReturn:
    environment = {
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
        "PYTHONHOME": sys.base_prefix,
        "PYTHONPATH": str(SITE_PACKAGES),
    }
    if VLM_FOLDER.exists():
        environment["CXRGATE_VLM_CHECKPOINT"] = os.environ.get("CXRGATE_VLM_CHECKPOINT", str(VLM_FOLDER))
    print(f"Starting Triton. Its endpoint is triton://{HOST}:{port}", file=sys.stderr, flush=True)
    command = [
        str(TRITON / "bin" / "tritonserver"),
        f"--model-repository={repository.resolve()}",
        f"--backend-directory={TRITON / 'backends'}",
        f"--grpc-address={HOST}",
        f"--grpc-port={port}",
        "--allow-http=false",
        "--allow-metrics=false",
    ]
    become(command + triton_flags, environment)


def start_vlm(port: int) -> NoReturn:
    print(
        f"Starting the VLM. Use --endpoint http://{HOST}:{port}/v1 --model ./{VLM_FOLDER.name}",
        file=sys.stderr,
        flush=True,
    )
    options = ["--host", HOST, "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    become([str(VENV / "bin" / "transformers"), "serve", f"./{VLM_FOLDER.name}", *options], {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install every server and download their models")
    triton = commands.add_parser("triton", help="serve triton_models/ over gRPC; other flags go to tritonserver")
    triton.add_argument("--port", type=int, default=8001)
    triton.add_argument("--repository", type=Path, default=MODELS)
    commands.add_parser("vlm", help="serve SmolVLM with the OpenAI protocol").add_argument(
        "--port", type=int, default=8000
    )
    arguments, triton_flags = parser.parse_known_args()
    if triton_flags and arguments.command != "triton":
        parser.error(f"unrecognized arguments: {' '.join(triton_flags)}")

    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "servers.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if arguments.command == "install":
            install_frameworks()
        install_packages()
        if arguments.command == "install":
            install_monai()
        if arguments.command != "triton":
            install_vlm()
    if arguments.command == "install":
        download(ZERO_SHOT_CHECKPOINT)
        return
    require_free(arguments.port)
    if arguments.command == "triton":
        start_triton(arguments.port, arguments.repository, triton_flags)
    start_vlm(arguments.port)


if __name__ == "__main__":
    main()
