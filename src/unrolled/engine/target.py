"""The processor that kernels are built for, and the step from LLVM's text to machine code."""

import platform
import threading
from dataclasses import dataclass, replace
from functools import cache

import llvmlite.binding as llvm

LINE = 64  # bytes in a cache line
COMPILING = threading.RLock()


@dataclass(frozen=True)
class Target:
    """What the emitter needs to know of a processor. Code for any target runs on any host, only more slowly."""

    vector_bytes: int
    registers: int
    masks: bool  # loading or storing part of a vector costs no more than all of it
    element_bytes: int = 4

    @property
    def lanes(self) -> int:
        return self.vector_bytes // self.element_bytes

    def vectors(self, length: int) -> int:
        return -(-length // self.lanes)


TARGETS = {"avx512": Target(64, 32, True), "avx2": Target(32, 16, False), "neon": Target(16, 32, False)}
X86 = platform.machine().lower() in ("x86_64", "amd64")
ARM = platform.machine().lower() in ("aarch64", "arm64")


@cache
def host() -> Target:
    if not X86:
        return TARGETS["neon"]
    features = llvm.get_host_cpu_features()
    if features.get("avx512vl"):
        return TARGETS["avx512"]
    return TARGETS["avx2"] if features.get("avx") else Target(16, 16, False)


def target_for(element_bytes: int) -> Target:
    return replace(host(), element_bytes=element_bytes)


def compile_module(text: str, names: list[str]) -> dict[str, int]:
    """Compile LLVM IR for this processor, and return the address of each named function. The code is never freed."""
    with COMPILING:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=1, jit=True
        )
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        # The emitter has already vectorised, unrolled and hoisted. Anything more would only lengthen the first call.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        addresses = {name: engine.get_function_address(name) for name in names}
        engine.detach()  # worker threads may be inside this code when the interpreter shuts down
        return addresses
