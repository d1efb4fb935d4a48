"""In a real Jupyter kernel: what a cell shows, and that nothing a kernel does can kill it."""

import time

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from support import needs_compiler

pytestmark = [pytest.mark.slow, needs_compiler]

CPP = """%%ascendc
#include "kernel_operator.h"
__global__ __aicore__ void cpp_kernel(__gm__ int* out, int mode) {
    if (mode == 1) *(volatile int*)nullptr = 0;
    for (volatile int spin = mode; spin == 2;) {}
    while (mode == 3) AscendC::PipeBarrier<PIPE_V>();
    *out = 42;
}"""
PYTHON = """@asc.jit
def python_kernel(out, mode: int):
    z = asc.GlobalTensor()
    z.set_global_buffer(out)
    while mode == 2: pass
    while mode == 3: asc.pipe_barrier(asc.PipeID.PIPE_V)
    z.set_value(10**9 if mode == 1 else 0, 42)"""


class Notebook:
    def __init__(self):
        self.manager, self.client = start_new_kernel()
        self.process = psutil.Process(self.manager.provisioner.pid)
        self.run("%load_ext labkit\nimport os, asc, numpy as np")

    def run(self, code, interrupt=False):
        """Returns the cell's number, its status and all its text."""
        texts = []

        def collect(message):
            content = message["content"]
            texts.extend([content.get("text", ""), *content.get("traceback", [])])
            if interrupt and message["msg_type"] == "execute_input":
                time.sleep(1)
                self.manager.interrupt_kernel()

        reply = self.client.execute_interactive(
            code, output_hook=collect, timeout=90, stop_on_error=False
        )["content"]
        return reply["execution_count"], reply.get("ename", "ok"), "".join(texts)

    def holdings(self):
        mappings = [m for m in self.process.memory_maps(grouped=False) if "labkit-global" in m.path]
        return len(self.process.children(recursive=True)), len(mappings), self.process.num_fds()


@pytest.fixture(scope="module")
def notebook():
    opened = Notebook()
    yield opened
    children = opened.process.children(recursive=True)
    opened.client.stop_channels()
    opened.manager.shutdown_kernel()
    assert psutil.wait_procs(children, timeout=10)[1] == []


@pytest.mark.parametrize("kernel", ["cpp_kernel", "python_kernel"])
@pytest.mark.parametrize(
    ("mode", "interrupt"), [(1, False), (2, False), (3, False), (2, True), (3, True)]
)
def test_the_notebook_and_the_device_survive(notebook, kernel, mode, interrupt):
    cell, _, _ = notebook.run(CPP if kernel == "cpp_kernel" else PYTHON)
    limits = (60, 10**9) if interrupt else (1, 20_000)
    notebook.run(
        "os.environ.update(LABKIT_IDLE_SECONDS='{}', LABKIT_WORK_LIMIT='{}')".format(*limits)
    )
    sound = f"z = np.zeros(1, np.int32); {kernel}[1](z, 0); print(z[0])"
    assert notebook.run(sound)[1:] == ("ok", "42\n")
    before = notebook.holdings()

    _, status, text = notebook.run(f"{kernel}[1](z, {mode})", interrupt)
    assert status == ("KeyboardInterrupt" if interrupt else "KernelError")
    if not interrupt:
        line = {"cpp_kernel": (4, 5, 6), "python_kernel": (7, 5, 6)}[kernel][mode - 1]
        assert text.startswith(f"Cell In[{cell}]:{line}: error[")
        assert "labkit/device" not in text

    assert notebook.run(sound)[1:] == ("ok", "42\n")
    assert notebook.holdings() == before


@pytest.mark.parametrize("blank_lines", [0, 2])
def test_a_failed_compile_fails_the_cell_at_its_line(notebook, blank_lines):
    code = "\n" * blank_lines + "%%ascendc\n\n__global__ void broken() {\n    int x = oops;\n}"
    cell, status, text = notebook.run(code)
    assert status == "CompileError"
    assert (
        text.startswith(f"Cell In[{cell}]:{4 + blank_lines}: error: ") and "int x = oops;" in text
    )
    assert notebook.run("broken")[1] == "NameError"


def test_a_cell_with_main_runs_and_fails_on_errors(notebook):
    code = '%%ascendc\n#include "acl/acl.h"\nint main() {{\n    printf("hi"); {}\n}}'
    assert notebook.run(code.format(""))[1:] == ("ok", "hi")
    cell, status, text = notebook.run(code.format("aclrtSetDevice(9);"))
    assert status == "ProgramFailed" and f"Cell In[{cell}]:4: error[bad-argument]" in text
    assert (
        notebook.run(code.format("for (volatile int i = 1; i;) {}"), True)[1] == "KeyboardInterrupt"
    )
    assert notebook.holdings()[0] <= 1
